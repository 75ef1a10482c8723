#pragma once

#include "kernels/tiles/register_tile.cuh"

namespace deltatune::kernels {

enum class Into { fresh, add };

/// What is known to be zero in the B operand: nothing, or every element with k > n.
enum class Zeros { none, past_diagonal };

/// Multiplies an A fragment by a B tile in shared memory, on mma.sync. WarpgroupMma has the same interface.
template <bool f16 = false>
struct WarpMmaOf {
  template <OperandLayout order, Zeros zeros = Zeros::none, int n, int k>
  static DT_DEVICE void multiply(Into into, Accumulator<n>& sums, const Fragment<k>& a, SharedTile b) {
    if (into == Into::fresh) sums = {};
    constexpr bool shallow = DT_SM < 80 && n % 32 == 0 && zeros == Zeros::none;
    DT_UNROLL
    for (int depth = 0; depth < k; depth += shallow ? 8 : 16) {
      DT_UNROLL
      for (int column = zeros == Zeros::none ? 0 : depth; column < n; column += shallow ? 32 : 16) {
        constexpr bool k_by_n = order == OperandLayout::k_by_n;
        (shallow ? add_strip<k_by_n> : add_square<k_by_n>)(sums.values + column / 2, a.pairs + depth / 4,
                                                           k_by_n ? b.from(depth, column)
                                                                  : b.from(column, depth));
      }
    }
  }

  /// mma.sync is synchronous, so there is nothing to wait for.
  template <int pending, class... Results>
  static DT_DEVICE void wait(Results&...) {}

 private:
  /// Multiplies by 16 x 16 of b. An mma wants its two 8 x 8 matrices in neighbouring registers, and ldmatrix
  /// puts them there.
  template <bool k_by_n>
  static DT_DEVICE void add_square(float* sums, const u32* a, SharedTile b) {
    u32 quarters[4];
    load_matrices<k_by_n>(quarters, block_row<!k_by_n>(b, 0));
    DT_UNROLL
    for (int i = 0; i < 4; i += 2) (f16 ? mma_f16 : mma)(sums + 2 * i, a, quarters[i], quarters[i + 1]);
  }

  /// Takes 32 columns to a depth of 8, so that none of Turing's four instructions waits for another.
  template <bool k_by_n>
  static DT_DEVICE void add_strip(float* sums, const u32* a, SharedTile b) {
    const int lane = lane_index();
    u32 quarters[4];
    load_matrices<k_by_n>(quarters, k_by_n ? b.at(lane % 8, lane / 8 * 8) : b.at(lane, 0));
    DT_UNROLL
    for (int i = 0; i < 4; ++i) mma_k8(sums + 4 * i, a, quarters[i]);
  }
};

using WarpMma = WarpMmaOf<false>;
using F16WarpMma = WarpMmaOf<true>;

}  // namespace deltatune::kernels
