// The whole mixer for a single token in one launch: convolution, delta rule, gated norm.
// A block takes one key head with all its value heads, so nobody else touches its piece of the history.
// A warp takes eight value rows of a state, and a lane four keys of each.
#pragma once

#include "kernels/deltanet/formulas.cuh"

namespace deltatune::kernels {

DT_DEVICE float dot_over_warp(const Float4& a, const Float4& b) {
  float sum = 0;
  DT_UNROLL
  for (int i = 0; i < 4; ++i) sum += a.values[i] * b.values[i];
  return sum_lanes(sum);
}

/// Leaves q, k and the group's v side by side in `qkv`, before the L2 norm, and moves the history on.
template <DeltaStep config>
DT_DEVICE void convolve_token(const DeltaMixer& mixer, float* history, int head, float* qkv) {
  constexpr DeltaHeads heads = config.heads;
  for (int i = thread_index(); i < (2 + heads.group()) * delta_dim; i += config.threads()) {
    const int part = i / delta_dim;
    const int channel = (part == 0   ? heads.q(head)
                         : part == 1 ? heads.k(head)
                                     : heads.v(head + part - 2)) +
                        i % delta_dim;
    float window[conv_taps];
    float sum = 0;
    DT_UNROLL
    for (int tap = 0; tap < conv_taps; ++tap) {
      const int offset = tap * heads.channels() + channel;
      window[tap] = tap + 1 < conv_taps ? history[offset] : widen(mixer.projected[channel]);
      sum += window[tap] * widen(mixer.weights.conv[offset]);
    }
    DT_UNROLL
    for (int tap = 1; tap < conv_taps; ++tap) history[(tap - 1) * heads.channels() + channel] = window[tap];
    qkv[i] = silu(sum);
  }
}

template <DeltaStep config>
DT_DEVICE void run(const DeltaMixer& mixer) {
  constexpr DeltaHeads heads = config.heads;
  constexpr int rows = delta_dim / (config.threads() / warp_size);
  auto* qkv = shared_at<float>(config.shared().qkv);
  auto* out = shared_at<float>(config.shared().out);
  const int first_head = block_x() * heads.group();
  const int first_row = warp_index() * rows;
  float* stored = state_of(mixer, heads, first_head) + first_row * delta_dim + 4 * lane_index();
  float* history = history_of(mixer, heads);

  // No other kernel of the pass writes this state, so it can be on its way while the projection runs.
  release_next_kernel();
  Float4 state[rows];
  const auto fetch = [&](int member) {
    DT_UNROLL
    for (int row = 0; row < rows; ++row)
      state[row] = load_four(stored + member * state_size + row * delta_dim);
  };
  fetch(0);
  for (int member = 1; member < heads.group(); ++member)
    prefetch<rows * delta_dim * sizeof(float)>(state_of(mixer, heads, first_head + member) +
                                               first_row * delta_dim);
  wait_for_previous_kernel();
  Gates gates = gates_of(mixer.weights, heads, mixer.projected, first_head);
  convolve_token<config>(mixer, history, first_head, qkv);
  sync_block();

  const Float4 q = load_four(qkv + 4 * lane_index());
  const Float4 k = load_four(qkv + delta_dim + 4 * lane_index());
  const float q_scale = query_scale * fast_rsqrt(dot_over_warp(q, q) + l2_epsilon);
  const float k_scale = fast_rsqrt(dot_over_warp(k, k) + l2_epsilon);
  for (int member = 0; member < heads.group(); ++member) {
    if (member > 0) {
      fetch(member);
      gates = gates_of(mixer.weights, heads, mixer.projected, first_head + member);
    }
    const float decay = fast_exp2(gates.log2_decay);
    DT_UNROLL
    for (int row = 0; row < rows; ++row) {
      const int value = member * delta_dim + first_row + row;
      const float update = k_scale * gates.beta *
                           (qkv[2 * delta_dim + value] - decay * k_scale * dot_over_warp(state[row], k));
      DT_UNROLL
      for (int i = 0; i < 4; ++i) state[row].values[i] = decay * state[row].values[i] + k.values[i] * update;
      store(stored + member * state_size + row * delta_dim, state[row]);
      const float result = q_scale * dot_over_warp(state[row], q);
      if (lane_index() == 0) out[value] = result;
    }
  }
  sync_block();

  for (int member = warp_index(); member < heads.group(); member += config.threads() / warp_size) {
    const int column = member * delta_dim + lane_index() % lanes_per_head * vector_size;
    const Vector normed =
        gated_norm(mixer.weights, load(out + column), load(mixer.projected + heads.z(first_head) + column));
    if (lane_index() < lanes_per_head)
      store(mixer.out + out_column(mixer, heads, first_head + member) + column % delta_dim, normed);
  }
}

}  // namespace deltatune::kernels
