// Multistage pipelines without a producer warp: every warp computes, with a block barrier per step, and loads
// run `stages` steps ahead. `fill(step, ...)` may be called for a stage only after a barrier that follows its
// last use, and is called for every step, also for those past the end, with `wanted` false.
#pragma once

#include "kernels/tiles/pipeline.cuh"

namespace deltatune::kernels {

/// A row-major matrix in global memory, for either kind of prefetcher.
struct TileSource {
  const TensorMap& map;
  const Half* data;
  i64 stride;
};

/// Every thread copies its share, with cp.async where there is one.
template <int stages, int threads>
struct ThreadPrefetcher {
  struct Loader {
    template <int rows, int columns>
    DT_DEVICE void tile(SharedTile to, const TileSource& from, int row, int column) const {
      copy_tile<rows, columns, threads>(to, from.data + row * from.stride + column, from.stride);
    }

    template <int count>
    DT_DEVICE void floats(float* to, const float* from) const {
      if (4 * thread_index() < count) copy_async(to + 4 * thread_index(), from + 4 * thread_index());
    }
  };

  explicit DT_DEVICE ThreadPrefetcher(int /*barriers*/) {}

  template <class Loads>
  DT_DEVICE void fill(u32 /*step*/, bool wanted, int /*bytes*/, Loads loads) const {
    if (wanted) loads(Loader{});
    commit_copies();
  }

  DT_DEVICE void wait(u32 /*step*/) const {
    wait_for_copies<stages - 1>();
    sync_block();
  }
};

/// Loads by TMA. Issuing is slow enough to matter, so the first four warps share it.
template <int stages>
struct TmaPrefetcher {
  struct Loader {
    Barrier& landed;
    int warp;
    int turn = 0;

    template <int rows, int columns>
    DT_DEVICE void tile(SharedTile to, const TileSource& from, int row, int column) {
      if (turn++ % 4 == warp) tma_load_tile<columns>(to, from.map, row, column, landed);
    }

    template <int count>
    DT_DEVICE void floats(float* to, const float* from) {
      if (turn++ % 4 == warp) tma_load_bytes(to, from, 4 * count, landed);
    }
  };

  explicit DT_DEVICE TmaPrefetcher(int barriers) : landed_(shared_at<Barrier>(barriers)) {
    if (thread_index() == 0) {
      for (int stage = 0; stage < stages; ++stage) landed_[stage].init(1);
      publish_barriers();
    }
    sync_block();
  }

  template <class Loads>
  DT_DEVICE void fill(u32 step, bool wanted, int bytes, Loads loads) const {
    if (wanted && warp_ < 4 && elected()) {
      if (warp_ == 0) landed_[step % stages].arrive_expecting(bytes);
      loads(Loader{landed_[step % stages], warp_});
    }
    sync_warp();
  }

  DT_DEVICE void wait(u32 step) const { landed_[step % stages].wait(step / stages); }

 private:
  Barrier* landed_;
  int warp_ = warp_index();
};

}  // namespace deltatune::kernels
