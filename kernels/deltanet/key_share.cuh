#pragma once

#include "kernels/deltanet/formulas.cuh"

namespace deltatune::kernels {

/// One lane's sixteen of 128 keys, in runs of four so that eight lanes, `spacing` apart, read 128 bytes
/// together.
template <int spacing>
struct SpacedKeyShare {
  static constexpr int lanes = 8;
  Float4 runs[4];

  /// Which of the eight this lane is, and which group of eight in the block it belongs to.
  static DT_DEVICE int member() { return lane_index() / spacing % lanes; }
  static DT_DEVICE int group() {
    return thread_index() / (lanes * spacing) * spacing + lane_index() % spacing;
  }

  static DT_DEVICE int offset(int run) { return (run * lanes + member()) * 4; }

  static DT_DEVICE SpacedKeyShare of(const float* row) {
    return {{load_four(row + offset(0)), load_four(row + offset(1)), load_four(row + offset(2)),
             load_four(row + offset(3))}};
  }

  DT_DEVICE void write(float* row) const {
    DT_UNROLL
    for (int run = 0; run < 4; ++run) store(row + offset(run), runs[run]);
  }

  DT_DEVICE float& operator[](int i) { return runs[i / 4].values[i % 4]; }

  /// This lane's part of the dot product, in `chains` independent accumulators.
  template <int chains>
  [[nodiscard]] DT_DEVICE float partial_dot(const SpacedKeyShare& other) const {
    static_assert(chains == 1 || chains == 4);
    float sums[4] = {};
    DT_UNROLL
    for (int i = 0; i < 16; ++i)
      sums[i % chains] += runs[i / 4].values[i % 4] * other.runs[i / 4].values[i % 4];
    return chains == 1 ? sums[0] : sums[0] + sums[1] + (sums[2] + sums[3]);
  }

  [[nodiscard]] DT_DEVICE float dot(const SpacedKeyShare& other) const {
    return sum_lanes<lanes, spacing>(partial_dot<4>(other));
  }
};

using KeyShare = SpacedKeyShare<1>;

/// One token's delta rule on a lane's rows of a state, from q and k before their L2 norm and each row's
/// `value(row)`.
template <int rows, class Value>
DT_DEVICE void update_rows(KeyShare (&state)[rows], const float* q_and_k, Gates gates, Value value) {
  const float decay = fast_exp2(gates.log2_decay);
  KeyShare k = KeyShare::of(q_and_k + delta_dim);
  const float k_scale = fast_rsqrt(k.dot(k) + l2_epsilon);
  DT_UNROLL
  for (int row = 0; row < rows; ++row) {
    const float update = k_scale * gates.beta * (value(row) - decay * k_scale * state[row].dot(k));
    DT_UNROLL
    for (int i = 0; i < 16; ++i) state[row][i] = decay * state[row][i] + k[i] * update;
  }
}

/// The same, after which one lane of each row calls `emit(row, output)`.
template <int rows, class Value, class Emit>
DT_DEVICE void advance_rows(KeyShare (&state)[rows], const float* q_and_k, Gates gates, Value value,
                            Emit emit) {
  update_rows(state, q_and_k, gates, value);
  const KeyShare q = KeyShare::of(q_and_k);
  const float q_scale = query_scale * fast_rsqrt(q.dot(q) + l2_epsilon);
  DT_UNROLL
  for (int row = 0; row < rows; ++row) {
    const float result = q_scale * state[row].dot(q);
    if (lane_index() % KeyShare::lanes == 0) emit(row, result);
  }
}

}  // namespace deltatune::kernels
