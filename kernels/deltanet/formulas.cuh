// The small pieces of the layer's maths that several kernels need.
#pragma once

#include "kernels/deltanet/launch.hpp"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

constexpr float query_scale = 0.0883883476F;  // 128^-1/2
constexpr float l2_epsilon = 1e-6F;
constexpr int lanes_per_head = delta_dim / vector_size;

DT_DEVICE float* state_of(const DeltaMixer& mixer, DeltaHeads heads, int head) {
  return mixer.step->recurrent + (i64{mixer.layer} * heads.values + head) * state_size;
}

DT_DEVICE float* history_of(const DeltaMixer& mixer, DeltaHeads heads) {
  return mixer.step->history + i64{mixer.layer} * (conv_taps - 1) * heads.channels();
}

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
