#pragma once

#include "kernels/arch/wgmma.cuh"
#include "kernels/tiles/warp_mma.cuh"

namespace deltatune::kernels {

/// Asynchronous MMAs on wgmma. Four warps call `multiply` together, each with its own 16 rows, and go on with
/// other work. They may touch the accumulator and operands again only after `wait`.
struct WarpgroupMma {
  template <OperandLayout order, Zeros = Zeros::none, int n, int k>
  static DT_DEVICE void multiply(Into into, Accumulator<n>& sums, Fragment<k>& a, SharedTile b) {
    pin_all(a.pairs);
    issue<order, k>(into, sums, b, [&](int depth) { return static_cast<const u32*>(a.pairs + depth / 4); });
  }

  /// With all 64 rows of the A operand in shared memory.
  template <OperandLayout order, int k, int n>
  static DT_DEVICE void multiply_shared(Into into, Accumulator<n>& sums, SharedTile a, SharedTile b) {
    issue<order, k>(into, sums, b, [&](int depth) { return describe(a, 0, depth); });
  }

  /// `sums` = a b^T over 128 columns of E4M3. Each Half of `a` stands for two codes. Every eight rows of `b`
  /// are two runs of 64 columns, each of 512 bytes in the 64-byte swizzle.
  template <int n>
  static DT_DEVICE void multiply_e4m3(Accumulator<n>& sums, SharedTile a, const u8* b) {
    constexpr u64 layout = (u64{1} << 16) | (u64{1024 / 16} << 32) | (u64{2} << 62);
    const u32 origin = shared_address(b) % (1U << 18) / 16;
    pin_all(sums.values);
    wgmma_fence();
    DT_UNROLL
    for (int i = 0; i < 4; ++i)
      Wgmma<n>::issue_e4m3(sums.values, describe(a, 0, 16 * i),
                           layout | (origin + (i / 2 * 512 + i % 2 * 32) / 16), i > 0);
    wgmma_commit();
  }

  /// Keeps the compiler from putting off the arithmetic so far on an accumulator that no MMA uses.
  template <int n>
  static DT_DEVICE void settle(Accumulator<n>& other) {
    pin_all(other.values);
  }

  /// Waits for all but the `pending` newest `multiply` calls. `results` are the accumulators that this
  /// completes.
  template <int pending, class... Results>
  static DT_DEVICE void wait(Results&... results) {
    wgmma_wait<pending>();
    (pin_all(results.values), ...);
  }

 private:
  template <OperandLayout order, int k, int n, class FirstOperand>
  static DT_DEVICE void issue(Into into, Accumulator<n>& sums, SharedTile b, FirstOperand a_at) {
    constexpr bool k_by_n = order == OperandLayout::k_by_n;
    pin_all(sums.values);
    wgmma_fence();
    DT_UNROLL
    for (int depth = 0; depth < k; depth += 16) {
      Wgmma<n>::template issue<k_by_n>(sums.values, a_at(depth),
                                       k_by_n ? describe(b, depth, 0) : describe(b, 0, depth),
                                       into == Into::add || depth > 0);
    }
    wgmma_commit();
  }

  /// A matrix descriptor, in units of 16 bytes: the start, the distance between panels, that between groups
  /// of eight rows, and the 128-byte swizzle.
  static DT_DEVICE u64 describe(SharedTile tile, int row, int column) {
    const u32 origin = shared_address(tile.data) % (1U << 18) / 16;
    const u32 start = origin + static_cast<u32>(tile.at(row, column) - tile.data) / vector_size;
    const u32 panel = tile.rows * panel_columns / vector_size;
    return (start + (panel << 16)) | (u64{64} << 32) | (u64{1} << 62);
  }

  template <class T, int count>
  static DT_DEVICE void pin_all(T (&registers)[count]) {
    DT_UNROLL
    for (int i = 0; i < count; ++i) pin(registers[i]);
  }
};

}  // namespace deltatune::kernels
