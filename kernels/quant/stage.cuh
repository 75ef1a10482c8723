// The activations that QuantGemm's cores multiply.
#pragma once

#include "kernels/arch/block.cuh"
#include "kernels/quant/launch.hpp"

namespace deltatune::kernels {

/// A pipeline stage: the activations for one slab's columns, in shared memory.
template <QuantGemm config>
struct Stage {
  u8* bytes;

  template <class T>
  [[nodiscard]] DT_DEVICE T* at(int quarter, int token) const {
    return reinterpret_cast<T*>(bytes + quarter * config.quarter_stride() + token * config.token_stride());
  }
};

}  // namespace deltatune::kernels
