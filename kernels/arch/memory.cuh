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

/// The test costs nothing: the address space of nearly every pointer is known once this is inlined.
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

/// From global to shared memory: in the background from sm_80 on, at once before.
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

/// Returns when all but this thread's `pending` newest groups have landed.
template <int pending>
DT_DEVICE void wait_for_copies() {
#if DT_SM >= 80
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}

}  // namespace deltatune::kernels
