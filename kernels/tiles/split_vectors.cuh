#pragma once

#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

/// Rows of `count` vectors in shared memory. A row has all first halves before the second, or the stores of
/// neighbouring lanes would have bank conflicts.
template <int count>
struct SplitVectors {
  float* data;

  [[nodiscard]] DT_DEVICE float* row(u32 number) const { return data + number * count * vector_size; }

  DT_DEVICE void put(u32 number, u32 index, const Vector& x) const {
    store(row(number) + 4 * index, Float4{{x[0], x[1], x[2], x[3]}});
    store(row(number) + 4 * index + 4 * count, Float4{{x[4], x[5], x[6], x[7]}});
  }

  [[nodiscard]] DT_DEVICE Vector get(u32 number, u32 index) const {
    const float* first = row(number) + 4 * index;
    const Float4 halves[2] = {load_four(first), load_four(first + 4 * count)};
    return vector_of([&](int i) { return halves[i / 4].values[i % 4]; });
  }
};

}  // namespace deltatune::kernels
