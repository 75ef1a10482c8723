#pragma once

#include "kernels/quant/slab.cuh"

namespace deltatune::kernels {

/// A member's share of 32 activations: the columns that it has of two steps of a slab.
struct Int8Group {
  Vector x;

  static DT_DEVICE Int8Group at(const Half* group, bool in_fours) {
    Int8Group own;
    DT_UNROLL
    for (int i = 0; i < vector_size; i += 2) {
      const Float2 pair =
          load_two(group + i / 4 * step_columns + step_column(in_fours, member_index(), i % 4));
      own.x[i] = pair.x;
      own.x[i + 1] = pair.y;
    }
    return own;
  }

  /// `maximum` ignores NaN, so callers pass that on through `sum`.
  [[nodiscard]] DT_DEVICE float largest() const {
    float result = 0;
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) result = maximum(result, magnitude(x[i]));
    return result;
  }

  [[nodiscard]] DT_DEVICE float sum(int step) const {
    return (x[4 * step] + x[4 * step + 1]) + (x[4 * step + 2] + x[4 * step + 3]);
  }

  [[nodiscard]] DT_DEVICE u32 codes(int step, float inverse_scale) const {
    u32 four = 0;
    DT_UNROLL
    for (int i = 0; i < 4; ++i) four |= (nearest_integer(x[4 * step + i] * inverse_scale) & 0xffU) << 8 * i;
    return four;
  }
};

}  // namespace deltatune::kernels
