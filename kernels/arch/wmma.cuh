// Warp-level tensor cores on 16 x 16 tiles in shared memory, with opaque registers: sm_70 and later.
// A tile starts on a 32-byte boundary and its stride is a multiple of 16 bytes.
#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

struct WmmaAccumulator {
  float values[8];
};

#define DT_EIGHT(kind, v) \
  kind(v[0]), kind(v[1]), kind(v[2]), kind(v[3]), kind(v[4]), kind(v[5]), kind(v[6]), kind(v[7])

DT_DEVICE WmmaAccumulator wmma_load(const float* tile, int stride) {
  WmmaAccumulator sums;
  asm volatile("wmma.load.c.sync.aligned.row.m16n16k16.shared.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8], %9;"
               : DT_EIGHT("=f", sums.values)
               : "r"(shared_address(tile)), "r"(stride)
               : "memory");
  return sums;
}

DT_DEVICE void wmma_store(float* tile, int stride, const WmmaAccumulator& sums) {
  asm volatile(
      "wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [%8], {%0,%1,%2,%3,%4,%5,%6,%7}, %9;" ::DT_EIGHT(
          "f", sums.values),
      "r"(shared_address(tile)), "r"(stride)
      : "memory");
}

#if DT_SM >= 80
#define DT_WMMA_TYPE "bf16"
#define DT_WMMA_TYPES "f32.bf16.bf16.f32"
#define DT_WMMA_WORDS(kind, v) kind(v[0]), kind(v[1]), kind(v[2]), kind(v[3])
#define DT_WMMA_LOADED "{%0,%1,%2,%3}, [%4], %5;"
#define DT_WMMA_FACTORS "{%8,%9,%10,%11}, {%12,%13,%14,%15}"
#else
#define DT_WMMA_TYPE "f16"
#define DT_WMMA_TYPES "f32.f32"
#define DT_WMMA_WORDS DT_EIGHT
#define DT_WMMA_LOADED "{%0,%1,%2,%3,%4,%5,%6,%7}, [%8], %9;"
#define DT_WMMA_FACTORS "{%8,%9,%10,%11,%12,%13,%14,%15}, {%16,%17,%18,%19,%20,%21,%22,%23}"
#endif

/// The A (`first`) or B fragment, loaded from a row-major or column-major tile.
template <bool first, bool by_rows>
struct WmmaFragment {
  u32 words[DT_SM >= 80 ? 4 : 8];

  DT_DEVICE WmmaFragment(const Half* tile, int stride) {
#define DT_WMMA_LOAD(which, order)                                                         \
  asm volatile("wmma.load." which ".sync.aligned." order ".m16n16k16.shared." DT_WMMA_TYPE \
               " " DT_WMMA_LOADED                                                          \
               : DT_WMMA_WORDS("=r", words)                                                \
               : "r"(shared_address(tile)), "r"(stride)                                    \
               : "memory")
    if constexpr (first && by_rows) DT_WMMA_LOAD("a", "row");
    if constexpr (first && !by_rows) DT_WMMA_LOAD("a", "col");
    if constexpr (!first && by_rows) DT_WMMA_LOAD("b", "row");
    if constexpr (!first && !by_rows) DT_WMMA_LOAD("b", "col");
#undef DT_WMMA_LOAD
  }
};

/// sums += a b
template <bool a_by_rows, bool b_by_rows>
DT_DEVICE void add_product(WmmaAccumulator& sums, const WmmaFragment<true, a_by_rows>& a,
                           const WmmaFragment<false, b_by_rows>& b) {
#define DT_WMMA(orders)                                                                      \
  asm volatile("wmma.mma.sync.aligned." orders ".m16n16k16." DT_WMMA_TYPES                   \
               " {%0,%1,%2,%3,%4,%5,%6,%7}, " DT_WMMA_FACTORS ", {%0,%1,%2,%3,%4,%5,%6,%7};" \
               : DT_EIGHT("+f", sums.values)                                                 \
               : DT_WMMA_WORDS("r", a.words), DT_WMMA_WORDS("r", b.words))
  if constexpr (a_by_rows && b_by_rows) DT_WMMA("row.row");
  if constexpr (a_by_rows && !b_by_rows) DT_WMMA("row.col");
  if constexpr (!a_by_rows && b_by_rows) DT_WMMA("col.row");
  if constexpr (!a_by_rows && !b_by_rows) DT_WMMA("col.col");
#undef DT_WMMA
}

}  // namespace deltatune::kernels
