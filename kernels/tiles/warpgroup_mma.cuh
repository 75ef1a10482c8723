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
    pin_all(sums.values);
    wgmma_fence();
    DT_UNROLL
    for (int i = 0; i < 4; ++i)
      Wgmma<n>::issue_e4m3(sums.values, describe(a, 0, 16 * i),
                           descriptor(b, (i / 2 * 512 + i % 2 * 32) / 16, 1, Swizzle::bytes_64), i > 0);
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
  enum class Swizzle : u64 { bytes_128 = 1, bytes_64 = 2 };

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

  /// A matrix descriptor. `start` and the distance between panels are in units of 16 bytes. Groups of eight
  /// rows are 1024 bytes apart.
  static DT_DEVICE u64 descriptor(const void* matrix, u32 start, u32 panel, Swizzle swizzle) {
    const u32 origin = shared_address(matrix) % (1U << 18) / 16;
    return (origin + start + (panel << 16)) | (u64{1024 / 16} << 32) | (static_cast<u64>(swizzle) << 62);
  }

  static DT_DEVICE u64 describe(SharedTile tile, int row, int column) {
    return descriptor(tile.data, static_cast<u32>(tile.at(row, column) - tile.data) / vector_size,
                      tile.rows * panel_columns / vector_size, Swizzle::bytes_128);
  }

  template <class T, int count>
  static DT_DEVICE void pin_all(T (&registers)[count]) {
    DT_UNROLL
    for (int i = 0; i < count; ++i) pin(registers[i]);
  }
};

}  // namespace deltatune::kernels
