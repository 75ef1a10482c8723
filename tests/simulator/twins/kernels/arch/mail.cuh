#pragma once

#include "kernels/arch/memory.cuh"

namespace deltatune::kernels {

inline void put(Half* to, Half value) { store_words(to, value); }
inline void peek(Half& value, const Half* from) { value = *from; }
inline void peek(Packed& values, const Half* from) { values = load_packed(from); }

inline void let_other_blocks_run() {
  simulator::Machine* own = machine;
  own->let_other_blocks_run();
  machine = own;
}

}  // namespace deltatune::kernels
