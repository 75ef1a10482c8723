// The small pieces of the layer's maths that several kernels need.
#pragma once

#include "kernels/deltanet/launch.hpp"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

constexpr float query_scale = 0.0883883476F;  // 128^-1/2
constexpr float l2_epsilon = 1e-6F;
constexpr int lanes_per_head = delta_dim / vector_size;

/// One sequence's share of the mixer's buffers. Tokens are counted from its first in this pass.
template <DeltaHeads heads>
struct DeltaSequence {
  const DeltaMixer& mixer;
  int index = block_z();
  const Step& step = mixer.steps[index];
  int tokens = step.tokens;
  int first_row = step.first_row;
  bool read_only = step.read_only;

  [[nodiscard]] DT_DEVICE float* state(int head) const {
    return step.recurrent + (i64{mixer.layer} * heads.values + head) * state_size;
  }
  [[nodiscard]] DT_DEVICE float* history() const {
    return step.history + i64{mixer.layer} * (conv_taps - 1) * heads.channels();
  }

  [[nodiscard]] DT_DEVICE const Half* projected(int token) const {
    return mixer.projected + i64{first_row + token} * heads.projected_width();
  }
  [[nodiscard]] DT_DEVICE Half* out(int token) const {
    return mixer.out + i64{first_row + token} * heads.out_width();
  }

  [[nodiscard]] DT_DEVICE int normalised_row(int token) const { return index * mixer.sequence_rows + token; }
  [[nodiscard]] DT_DEVICE Half* normalised(int token) const {
    return mixer.normalised + i64{normalised_row(token)} * heads.channels();
  }
  [[nodiscard]] DT_DEVICE Gates* gates(int token) const {
    return mixer.gates + i64{normalised_row(token)} * heads.values;
  }
};

/// Where a value head's output starts in a row.
DT_DEVICE int out_column(const DeltaMixer& mixer, DeltaHeads heads, int head) {
  const int interleaved = head % heads.group() * heads.keys + head / heads.group();
  return (mixer.weights.interleaved_out ? interleaved : head) * delta_dim;
}

DT_DEVICE float softplus(float x) {
  return maximum(x, 0) + log_one_plus(fast_exp2(-log2_e * maximum(x, -x)));
}

DT_DEVICE Gates gates_of(const DeltaWeights& weights, DeltaHeads heads, const Half* projected_row, int head) {
  return {
      weights.decay_rate[head] * softplus(widen(projected_row[heads.alpha(head)]) + weights.dt_bias[head]),
      sigmoid(widen(projected_row[heads.beta(head)]))};
}

/// Sixteen neighbouring lanes hold one head's output and its z.
DT_DEVICE Vector gated_norm(const DeltaWeights& weights, const Vector& out, const Vector& z) {
  const float scale = inverse_rms<lanes_per_head>(dot(out, out), delta_dim, weights.epsilon);
  return out * scale * load(weights.norm + lane_index() % lanes_per_head * vector_size) * silu(z);
}

}  // namespace deltatune::kernels
