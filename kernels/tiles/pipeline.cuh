#pragma once

#include "kernels/arch/tma.cuh"
#include "kernels/tiles/shared_tile.cuh"

namespace deltatune::kernels {

/// One thread starts a TMA load of `columns` columns of a matrix into a tile as high as the map's boxes.
template <int columns>
DT_DEVICE void tma_load_tile(SharedTile to, const TensorMap& map, int row, int column, Barrier& landed) {
  DT_UNROLL
  for (int panel = 0; panel < columns; panel += panel_columns) {
    tma_load(to.at(0, panel), map, row, column + panel, landed);
  }
}

/// A pipeline of `stages` buffers with full and empty mbarriers, between TMA producers and consumer warps.
/// Both sides count steps from 0; step s uses stage s % stages.
template <int stages>
class Pipeline {
 public:
  explicit DT_DEVICE Pipeline(int offset) : full_(shared_at<Barrier>(offset)), empty_(full_ + stages) {}

  /// One thread calls this, before a block barrier. A stage is free after `releases` warps or threads release
  /// it.
  DT_DEVICE void init(int releases, int feeders = 1) const {
    for (int stage = 0; stage < stages; ++stage) {
      full_[stage].init(feeders);
      empty_[stage].init(releases);
    }
    publish_barriers();
  }

  /// Producer: waits until the step's stage is free, and returns the mbarrier for its loads.
  [[nodiscard]] DT_DEVICE Barrier& claim(u32 step, int bytes) const {
    empty_[step % stages].wait(static_cast<int>(step / stages) - 1);
    full_[step % stages].arrive_expecting(bytes);
    return full_[step % stages];
  }

  [[nodiscard]] DT_DEVICE Barrier& landed(u32 step) const { return full_[step % stages]; }
  [[nodiscard]] DT_DEVICE Barrier& released(u32 step) const { return empty_[step % stages]; }
  DT_DEVICE void wait(u32 step) const { full_[step % stages].wait(step / stages); }

  DT_DEVICE void release(u32 step) const {
    if (lane_index() == 0) release_by_thread(step);
  }
  DT_DEVICE void release_by_thread(u32 step) const { empty_[step % stages].arrive(); }

 private:
  Barrier* full_;
  Barrier* empty_;
};

}  // namespace deltatune::kernels
