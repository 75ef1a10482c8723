// Indexing, gates, convolution and norms that several DeltaNet kernels share.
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
  const SequenceInfo& info = mixer.infos[index];
  int tokens = info.tokens;
  int first_row = info.first_row;
  bool read_only = info.read_only;

  [[nodiscard]] DT_DEVICE float* state(int head) const {
    return info.recurrent + i64{mixer.layer * heads.values + head} * state_size;
  }
  [[nodiscard]] DT_DEVICE float* conv_state() const {
    return info.conv_state + i64{mixer.layer} * (conv_taps - 1) * heads.channels();
  }

  [[nodiscard]] DT_DEVICE Half* projected(int token) const {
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

struct GateWeights {
  float decay_rate, dt_bias;

  static DT_DEVICE GateWeights of(const DeltaWeights& weights, int head) {
    return {weights.decay_rate[head], weights.dt_bias[head]};
  }

  [[nodiscard]] DT_DEVICE Gates gates(Half alpha, Half beta) const {
    return {decay_rate * softplus(widen(alpha) + dt_bias), sigmoid(widen(beta))};
  }
};

DT_DEVICE Gates gates_of(const DeltaWeights& weights, DeltaHeads heads, const Half* projected_row, int head) {
  return GateWeights::of(weights, head)
      .gates(projected_row[heads.alpha(head)], projected_row[heads.beta(head)]);
}

/// The convolution of eight channels, with its SiLU.
class Filter {
 public:
  DT_DEVICE Filter(const DeltaWeights& weights, DeltaHeads heads, int channel) {
    DT_UNROLL
    for (int tap = 0; tap < conv_taps; ++tap)
      taps_[tap] = load_packed(weights.conv + tap * heads.channels() + channel);
  }

  /// The output for the last of the window's `conv_taps` tokens.
  template <class Token>
  DT_DEVICE Vector operator()(const Token* window) const {
    Vector x = widen(window[0]) * widen(taps_[0]);
    DT_UNROLL
    for (int tap = 1; tap < conv_taps; ++tap) x = x + widen(window[tap]) * widen(taps_[tap]);
    return silu(x);
  }

 private:
  Packed taps_[conv_taps];
};

// In the functions below, sixteen neighbouring lanes hold one head.

DT_DEVICE float inverse_length(const Vector& x) {
  return fast_rsqrt(sum_lanes<lanes_per_head>(dot(x, x)) + l2_epsilon);
}

DT_DEVICE Vector gated_norm_weights(const DeltaWeights& weights) {
  return load(weights.norm + lane_index() % lanes_per_head * vector_size);
}

DT_DEVICE Vector gated_norm(const Vector& weights, float epsilon, const Vector& out, const Vector& z) {
  return out * inverse_rms<lanes_per_head>(dot(out, out), delta_dim, epsilon) * weights * silu(z);
}

DT_DEVICE Vector gated_norm(const DeltaWeights& weights, const Vector& out, const Vector& z) {
  return gated_norm(gated_norm_weights(weights), weights.epsilon, out, z);
}

}  // namespace deltatune::kernels
