// Reductions over groups of lanes, which are neighbours or else `spacing` apart. The whole warp takes part,
// and each lane gets its group's result.
#pragma once

#include "kernels/arch/numbers.cuh"

namespace deltatune::kernels {

template <int lanes = warp_size, int spacing = 1, class Combine>
DT_DEVICE float reduce_lanes(float value, Combine combine) {
  DT_UNROLL
  for (int mask = lanes / 2; mask > 0; mask /= 2) value = combine(value, shuffle_xor(value, mask * spacing));
  return value;
}

template <int lanes = warp_size, int spacing = 1>
DT_DEVICE float sum_lanes(float value) {
  return reduce_lanes<lanes, spacing>(value, [](float a, float b) { return a + b; });
}

template <int lanes = warp_size, int spacing = 1>
DT_DEVICE float max_lanes(float value) {
  return reduce_lanes<lanes, spacing>(value, [](float a, float b) { return maximum(a, b); });
}

/// A reduce-scatter, at one shuffle per result: the group's lane i gets the reduction of all lanes'
/// `values[i]`.
template <int lanes, int spacing = 1, class Combine>
DT_DEVICE float reduce_to_each_lane(const float* values, Combine combine) {
  if constexpr (lanes == 1) {
    return values[0];
  } else {
    constexpr int half = lanes / 2;
    const bool upper = (lane_index() & half * spacing) != 0;
    float kept[half];
    DT_UNROLL
    for (int i = 0; i < half; ++i) {
      const float low = values[i];
      const float high = values[half + i];
      kept[i] = combine(upper ? high : low, shuffle_xor(upper ? low : high, half * spacing));
    }
    return reduce_to_each_lane<half, spacing>(kept, combine);
  }
}

template <int lanes, int spacing = 1>
DT_DEVICE float sum_to_each_lane(const float* values) {
  return reduce_to_each_lane<lanes, spacing>(values, [](float a, float b) { return a + b; });
}

/// An inclusive scan: lane l gets the combination of lanes 0 to l.
template <class Combine>
DT_DEVICE float scan_lanes(float value, Combine combine) {
  DT_UNROLL
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const float before = shuffle(value, larger(lane_index() - distance, 0));
    if (lane_index() >= distance) value = combine(before, value);
  }
  return value;
}

/// What an RMS norm multiplies by, from each lane's share of the sum of squares.
template <int lanes = warp_size>
DT_DEVICE float inverse_rms(float squares, int width, float epsilon) {
  return fast_rsqrt(sum_lanes<lanes>(squares) * (1.0F / width) + epsilon);
}

}  // namespace deltatune::kernels
