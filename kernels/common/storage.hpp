#pragma once

#include "kernels/quant/slab_format.hpp"

namespace deltatune::kernels {

/// A matrix's layout in device memory. It is made of ints, as it is among the constants of kernels.
struct Storage {
  enum : int {
    halves,  ///< Row-major, 16 bits.
    blocks,  ///< Row-major blocks, as in a GGUF file.
    slabs,
  };

  int layout = halves;
  int type_id = 0;  ///< The WeightType of blocks and slabs.

  [[nodiscard]] constexpr WeightType type() const { return static_cast<WeightType>(type_id); }
  [[nodiscard]] constexpr SlabFormat format() const { return slab_format(type()); }

  /// The shared memory that a kernel which decodes it sets aside, at the start.
  [[nodiscard]] constexpr int codebook_bytes() const {
    return layout == slabs ? format().codebook_bytes() : 0;
  }

  /// `weights` must be whole rows, or for slabs whole bands.
  [[nodiscard]] constexpr i64 bytes(i64 weights) const {
    if (layout == halves) return weights * 2;
    if (layout == slabs) return weights / slab_weights * format().bytes();
    return weights / block_size(type()).weights * block_size(type()).bytes;
  }
};

}  // namespace deltatune::kernels
