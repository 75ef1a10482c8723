#pragma once

#include "kernels/tiles/register_tile.cuh"

namespace deltatune::kernels {

enum class Into { fresh, add };

/// What is known to be zero in a product's second operand: nothing, or all where k is past n.
enum class Zeros { none, past_diagonal };

/// Products of a register tile and a shared one on mma.sync. WarpgroupCores has the same interface.
template <bool f16 = false>
struct WarpCoresOf {
  template <Order order, Zeros zeros = Zeros::none, int n, int k>
  static DT_DEVICE void multiply(Into into, Sums<n>& sums, const Operand<k>& a, SharedTile b) {
    if (into == Into::fresh) sums = {};
    DT_UNROLL
    for (int depth = 0; depth < k; depth += 16) {
      DT_UNROLL
      for (int column = zeros == Zeros::none ? 0 : depth; column < n; column += 16) {
        const Operand<16> block = order == Order::n_by_k ? load_operand<16>(b.from(column, depth))
                                                         : load_operand<16, true>(b.from(depth, column));
        DT_UNROLL
        for (int half = 0; half < 2; ++half) {
          (f16 ? mma_f16 : mma)(sums.values + column / 2 + 4 * half, a.pairs + depth / 4, block.pairs[half],
                                block.pairs[half + 2]);
        }
      }
    }
  }

  /// These products are done when they return.
  template <int pending, class... Results>
  static DT_DEVICE void wait(Results&...) {}
};

using WarpCores = WarpCoresOf<false>;
using F16WarpCores = WarpCoresOf<true>;

}  // namespace deltatune::kernels
