#pragma once

#include "kernels/deltanet/formulas.cuh"

namespace deltatune::kernels {

/// One lane's sixteen of 128 keys, in runs of four so that eight lanes read 128 bytes together.
struct KeyShare {
  static constexpr int lanes = 8;
  Float4 runs[4];

  static DT_DEVICE int offset(int run) { return (run * lanes + lane_index() % lanes) * 4; }

  static DT_DEVICE KeyShare of(const float* row) {
    return {{load_four(row + offset(0)), load_four(row + offset(1)), load_four(row + offset(2)),
             load_four(row + offset(3))}};
  }

  DT_DEVICE void write(float* row) const {
    DT_UNROLL
    for (int run = 0; run < 4; ++run) store(row + offset(run), runs[run]);
  }

  DT_DEVICE float& operator[](int i) { return runs[i / 4].values[i % 4]; }

  [[nodiscard]] DT_DEVICE float dot(const KeyShare& other) const {
    float sums[4] = {};
    DT_UNROLL
    for (int i = 0; i < 16; ++i) sums[i % 4] += runs[i / 4].values[i % 4] * other.runs[i / 4].values[i % 4];
    return sum_lanes<lanes>(sums[0] + sums[1] + (sums[2] + sums[3]));
  }
};

}  // namespace deltatune::kernels
