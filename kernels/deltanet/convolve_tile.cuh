// The epilogue of a GEMM with DeltaNet's convolution fused: from a tile of projected rows in shared memory,
// one head wide, to normalised q, k or v. A tile's first tokens need the tile above, and are left to
// Convolve, for which the rows around each tile boundary (seam) are also stored unconvolved. So are z and the
// gates.
#pragma once

#include "kernels/deltanet/formulas.cuh"
#include "kernels/tiles/shared_tile.cuh"
#include "kernels/tiles/tile_scheduler.cuh"

namespace deltatune::kernels {

/// A thread slides along a run of tokens of eight channels.
template <DeltaHeads heads, int threads>
class TileConvolution {
  static constexpr int reach = conv_taps - 1;
  static constexpr int run = Seams::spacing * lanes_per_head / threads;
  static constexpr int batch = 8;

 public:
  DT_DEVICE TileConvolution(const DeltaMixer& mixer, Tile at, int thread)
      : sequence_{mixer, 0},
        first_token_(at.row),
        first_row_(thread / lanes_per_head * run),
        column_(thread % lanes_per_head * vector_size),
        channel_(at.output + column_),
        filter_(mixer.weights, heads, smaller(channel_, heads.channels() - vector_size)) {}

  DT_DEVICE void finish(SharedTile tile) const {
    const bool is_convolved = channel_ < heads.channels();
    const int end = smaller(first_row_ + run, sequence_.tokens - first_token_);
    if (!is_convolved) return keep(tile, first_row_, channel_ < heads.projected_width() ? end : 0);

    // The sequence's last rows are stored too: they become the convolution state.
    keep(tile, first_row_, smaller(end, Seams::tokens));
    keep(tile, larger(first_row_, smaller(Seams::spacing, sequence_.tokens - first_token_) - reach), end);
    sync_warp();
    if (first_token_ + first_row_ >= sequence_.mixer.sequence_rows) return;
    channel_ < heads.v(0) ? convolve<true>(tile) : convolve<false>(tile);
  }

 private:
  DT_DEVICE void keep(SharedTile tile, int first, int end) const {
    for (int row = first; row < end; ++row)
      store(sequence_.projected(first_token_ + row) + channel_, load_packed(tile.at(row, column_)));
  }

  template <bool is_q_or_k>
  DT_DEVICE void convolve(SharedTile tile) const {
    Half* out = sequence_.normalised(first_token_) + channel_;
    Vector window[reach + batch];
    DT_UNROLL
    for (int i = 0; i < reach; ++i) window[i] = load(tile.at(larger(first_row_ + i - reach, 0), column_));
    DT_LOOP
    for (int first = first_row_; first < first_row_ + run; first += batch) {
      Packed raw[batch];
      DT_UNROLL
      for (int i = 0; i < batch; ++i) raw[i] = load_packed(tile.from(first, 0).at(i, column_));
      DT_UNROLL
      for (int i = 0; i < batch; ++i) {
        window[reach + i] = widen(raw[i]);
        const Vector x = filter_(window + i);
        const Packed normalised = narrow(is_q_or_k ? x * inverse_length(x) : x);
        store(out + (first + i) * heads.channels(),
              first_token_ + first + i < sequence_.tokens ? normalised : Packed{});
      }
      DT_UNROLL
      for (int i = 0; i < reach; ++i) window[i] = window[batch + i];
    }
  }

  DeltaSequence<heads> sequence_;
  int first_token_, first_row_, column_, channel_;
  Filter filter_;
};

}  // namespace deltatune::kernels
