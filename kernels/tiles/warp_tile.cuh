#pragma once

#include "kernels/tiles/square.cuh"

namespace deltatune::kernels {

/// The `m` by `n` accumulator of a GEMM on WMMA, divided among a block's warps in warp tiles of whole 16 x 16
/// squares. A warp tile is two squares high if it can be, as each fragment loaded then serves two MMAs or
/// more.
template <int m, int n, int warps>
class WarpTile {
  static constexpr int squares = larger(1, m / square_side * (n / square_side) / warps);
  static constexpr int high = smaller(2, smaller(squares, m / square_side));
  static constexpr int wide = squares / high;
  static constexpr int across = n / (wide * square_side);
  static constexpr int patches = m / (high * square_side) * across;

 public:
  /// Adds a[m x k] b.
  template <int k, OperandLayout order>
  DT_DEVICE void add(Matrix<Half> a, Matrix<Half> b) {
    if (idle()) return;
    DT_UNROLL
    for (int depth = 0; depth < k; depth += square_side) {
      const auto top = a_fragment(a.from(row(0), depth));
      const auto bottom = high == 1 ? top : a_fragment(a.from(row(1), depth));
      DT_UNROLL
      for (int j = 0; j < wide; ++j) {
        const auto right = b_fragment<order>(order == OperandLayout::k_by_n ? b.from(depth, column(j))
                                                                            : b.from(column(j), depth));
        DT_UNROLL
        for (int i = 0; i < high; ++i) add_product(sums_[i][j], i == 0 ? top : bottom, right);
      }
    }
  }

  /// Each row of `factors` holds that row's factor sixteen times. Where all are one, this costs a vote.
  DT_DEVICE void scale_rows(Matrix<float> factors) {
    if (idle()) return;
    DT_UNROLL
    for (int i = 0; i < high; ++i) {
      if (vote(*factors.at(row(i) + lane_index() % square_side, 0) != 1) == 0) continue;
      const Square own = wmma_load(factors.at(row(i), 0), factors.stride);
      DT_UNROLL
      for (Square& sums : sums_[i]) {
        DT_UNROLL
        for (int element = 0; element < vector_size; ++element) sums.values[element] *= own.values[element];
      }
    }
  }

  DT_DEVICE void write(Matrix<float> to) const {
    if (idle()) return;
    DT_UNROLL
    for (int i = 0; i < high; ++i) {
      DT_UNROLL
      for (int j = 0; j < wide; ++j) wmma_store(to.at(row(i), column(j)), to.stride, sums_[i][j]);
    }
  }

 private:
  [[nodiscard]] DT_DEVICE bool idle() const { return patches < warps && warp_ >= patches; }
  [[nodiscard]] DT_DEVICE int row(int i) const { return (warp_ / across * high + i) * square_side; }
  [[nodiscard]] DT_DEVICE int column(int j) const { return (warp_ % across * wide + j) * square_side; }

  u32 warp_ = warp_index();
  Square sums_[high][wide] = {};
};

}  // namespace deltatune::kernels
