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

/// A chunk's gates in shared memory, with the log decay summed from its start.
template <int chunk>
struct ChunkGates {
  float* summed;
  float* beta = summed + chunk;

  /// One warp fills this, and writes the chunk's record of decays.
  DT_DEVICE void gather(const Gates* gates, int stride, float* decays) const {
    constexpr int rounds = ceil_div(chunk, warp_size);
    Gates own[rounds];
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const int token = round * warp_size + lane_index();
      own[round] = token < chunk ? gates[token * stride] : Gates{};
    }
    float total = 0;
    DT_UNROLL
    for (Gates& gate : own) {
      gate.log2_decay = total + scan_lanes(gate.log2_decay, [](float a, float b) { return a + b; });
      total = shuffle(gate.log2_decay, warp_size - 1);
    }
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const int token = round * warp_size + lane_index();
      if (token >= chunk) break;
      summed[token] = own[round].log2_decay;
      beta[token] = own[round].beta;
      decays[token] = fast_exp2(own[round].log2_decay);
      decays[chunk + token] = fast_exp2(total - own[round].log2_decay);
    }
  }

  /// `value` decayed from token j to token i, or zero if j comes later. Selecting keeps 0 x inf out.
  [[nodiscard]] DT_DEVICE float decayed(float value, int i, int j) const {
    const float product = value * fast_exp2(summed[i] - summed[j]);
    return j <= i ? product : 0;
  }
};

}  // namespace deltatune::kernels
