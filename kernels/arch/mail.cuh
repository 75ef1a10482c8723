// Relaxed, GPU-scope loads and stores, by which blocks of one launch exchange values. They order nothing
// else.
#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

DT_DEVICE void put(Half* to, Half value) {
  asm volatile("st.relaxed.gpu.global.u16 [%0], %1;" ::"l"(to), "h"(value.bits) : "memory");
}

DT_DEVICE void peek(Half& value, const Half* from) {
  asm volatile("ld.relaxed.gpu.global.u16 %0, [%1];" : "=h"(value.bits) : "l"(from) : "memory");
}

DT_DEVICE void peek(Packed& values, const Half* from) {
  asm volatile("ld.relaxed.gpu.global.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(values.pairs[0]), "=r"(values.pairs[1]), "=r"(values.pairs[2]), "=r"(values.pairs[3])
               : "l"(from)
               : "memory");
}

/// Called between two polls of one address, so that the simulator can switch blocks. A GPU needs nothing.
DT_DEVICE void let_other_blocks_run() {}

}  // namespace deltatune::kernels
