// Vectorised and streaming loads and stores, L2 prefetch, and cp.async.
// Sixteen bytes in one instruction. Left to itself, the compiler splits the copy of a struct.
#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

DT_DEVICE Packed load_packed(const Half* from) {
  const uint4 words = *reinterpret_cast<const uint4*>(from);
  return {{words.x, words.y, words.z, words.w}};
}

DT_DEVICE Float4 load_four(const float* from) {
  const float4 words = *reinterpret_cast<const float4*>(from);
  return {{words.x, words.y, words.z, words.w}};
}

/// A streaming (evict-first) load, for data that is read once. The test costs nothing: the address space of
/// nearly every pointer is known once this is inlined.
template <class Builtin>
DT_DEVICE Builtin stream(const void* from) {
  return __isShared(from) ? *static_cast<const Builtin*>(from) : __ldcs(static_cast<const Builtin*>(from));
}

template <int count>
DT_DEVICE void stream_words(u32* to, const void* from) {
  if constexpr (count == 4) {
    const auto words = stream<uint4>(from);
    to[0] = words.x, to[1] = words.y, to[2] = words.z, to[3] = words.w;
  } else if constexpr (count == 2) {
    const auto words = stream<uint2>(from);
    to[0] = words.x, to[1] = words.y;
  } else {
    static_assert(count == 1);
    to[0] = stream<u32>(from);
  }
}

/// One warp prefetches these bytes into L2.
template <int bytes>
DT_DEVICE void prefetch(const void* from) {
#if DT_SM >= 90
  if (lane_index() == 0) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "n"(bytes));
#else
  constexpr int line = 64;
  for (int at = lane_index() * line; at < bytes; at += warp_size * line)
    asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const u8*>(from) + at));
#endif
}

template <class Words>
DT_DEVICE void store_words(void* to, Words words) {
  if (__isShared(to)) {
    *static_cast<Words*>(to) = words;
  } else {
    __stwb(static_cast<Words*>(to), words);
  }
}

DT_DEVICE void store(Half* to, const Packed& x) {
  store_words(to, make_uint4(x.pairs[0], x.pairs[1], x.pairs[2], x.pairs[3]));
}
DT_DEVICE void store(float* to, const Float4& x) {
  store_words(to, make_float4(x.values[0], x.values[1], x.values[2], x.values[3]));
}
DT_DEVICE void store(float* to, const Float2& x) { store_words(to, make_float2(x.x, x.y)); }

/// Copies 16 bytes from global to shared memory: with cp.async from sm_80 on, synchronously before.
DT_DEVICE void copy_async(void* shared, const void* global) {
#if DT_SM >= 80
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)), "l"(global)
               : "memory");
#else
  *static_cast<uint4*>(shared) = *static_cast<const uint4*>(global);
#endif
}

DT_DEVICE void commit_copies() {
#if DT_SM >= 80
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits until all but this thread's `pending` newest cp.async groups are complete.
template <int pending>
DT_DEVICE void wait_for_copies() {
#if DT_SM >= 80
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}

}  // namespace deltatune::kernels
