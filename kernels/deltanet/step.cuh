// The whole DeltaNet mixer for decode (a token or a few) in one launch: convolution, delta rule, gated norm.
// A block takes one key head with all its value heads, so no other block touches its part of the convolution
// state. A warp takes some value rows of a state, and eight lanes share each. The grid's z is the sequence.
#pragma once

#include "kernels/arch/address_space.cuh"
#include "kernels/deltanet/key_share.cuh"

namespace deltatune::kernels {

/// Leaves each token's q, k and the group's v side by side in `qkv`, before the L2 norm, and updates the
/// convolution state.
template <DeltaStep config>
DT_DEVICE void convolve_tokens(const DeltaSequence<config.heads>& sequence, float* conv_state, int head,
                               float* qkv) {
  constexpr DeltaHeads heads = config.heads;
  constexpr int reach = conv_taps - 1;
  for (int i = thread_index(); i < config.qkv_width(); i += config.threads()) {
    const int part = i / delta_dim;
    const int channel = (part == 0   ? heads.q(head)
                         : part == 1 ? heads.k(head)
                                     : heads.v(head + part - 2)) +
                        i % delta_dim;
    float taps[conv_taps];
    DT_UNROLL
    for (int tap = 0; tap < conv_taps; ++tap)
      taps[tap] = widen(sequence.mixer.weights.conv[tap * heads.channels() + channel]);
    float fresh[config.tokens];
    DT_UNROLL
    for (int token = 0; token < config.tokens; ++token)
      fresh[token] = widen(sequence.projected(smaller(token, sequence.tokens - 1))[channel]);
    float window[conv_taps];
    DT_UNROLL
    for (int row = 0; row < reach; ++row) window[row] = conv_state[row * heads.channels() + channel];

    DT_UNROLL
    for (int token = 0; token < config.tokens; ++token) {
      window[reach] = fresh[token];
      float sum = 0;
      DT_UNROLL
      for (int tap = 0; tap < conv_taps; ++tap) sum += window[tap] * taps[tap];
      qkv[token * config.qkv_width() + i] = silu(sum);
      DT_UNROLL
      for (int row = 0; row < reach; ++row)
        window[row] = token < sequence.tokens ? window[row + 1] : window[row];
    }
    if (sequence.read_only) continue;
    DT_UNROLL
    for (int row = 0; row < reach; ++row) conv_state[row * heads.channels() + channel] = window[row];
  }
}

constexpr int rows_side_by_side = warp_size / KeyShare::lanes;

template <DeltaStep config>
DT_DEVICE void run(const DeltaMixer& mixer) {
  constexpr DeltaHeads heads = config.heads;
  constexpr int group = heads.group();
  constexpr int rows_of_warp = delta_dim / config.warps;
  constexpr int rows = rows_of_warp / rows_side_by_side;
  auto* qkv = shared_at<float>(config.shared().qkv);
  auto* out = shared_at<float>(config.shared().out);  // [token][member][value], as are the gates.
  auto* gates = shared_at<Gates>(config.shared().gates);
  const DeltaSequence<heads> sequence{mixer};
  const int tokens = config.tokens == 1 ? 1 : sequence.tokens;
  const int first_head = block_x() * group;
  const int first_row = warp_index() * rows_of_warp + lane_index() / KeyShare::lanes;
  float* const own_rows = sequence.state(first_head) + first_row * delta_dim;
  assume_global(own_rows);
  float* const conv_state = sequence.conv_state();
  const auto stored = [&](int member, int row) {
    return own_rows + member * state_size + row * rows_side_by_side * delta_dim;
  };
  const auto prefetch_state = [&](const DeltaSequence<heads>& of, int member) {
    prefetch<rows_of_warp * delta_dim * sizeof(float)>(of.state(first_head + member) +
                                                       warp_index() * rows_of_warp * delta_dim);
  };
  release_next_kernel();
  if (sequence.tokens == 0) return wait_for_previous_kernel();

  // No other kernel of the pass writes this state, so it can be prefetched while the projection runs.
  KeyShare state[rows];
  const auto fetch = [&](int member) {
    DT_UNROLL
    for (int row = 0; row < rows; ++row) state[row] = KeyShare::of(stored(member, row));
  };
  fetch(0);
  for (int member = 1; member < group; ++member) prefetch_state(sequence, member);
  wait_for_previous_kernel();

  // From the last thread down, as the first ones have the most channels.
  for (int i = config.threads() - 1 - thread_index(); i < tokens * group; i += config.threads())
    gates[i] = gates_of(mixer.weights, heads, sequence.projected(i / group), first_head + i % group);
  convolve_tokens<config>(sequence, conv_state, first_head, qkv);
  sync_block();

  for (int member = 0; member < group; ++member) {
    if (member > 0) fetch(member);
    // Memory would idle while blocks compute, so prefetch the state for a block that is about to start.
    if (const int later = block_z() + DeltaStep::lookahead; member == group - 1 && later < blocks_in_z())
      prefetch_state({mixer, later}, 0);
    for (int token = 0; token < tokens; ++token) {
      const float* in = qkv + token * config.qkv_width();
      const int slot = token * group + member;
      const auto row_of = [&](int row) { return first_row + row * rows_side_by_side; };
      advance_rows(
          state, in, gates[slot], [&](int row) { return in[(2 + member) * delta_dim + row_of(row)]; },
          [&](int row, float result) { out[slot * delta_dim + row_of(row)] = result; });
    }
    if (sequence.read_only) continue;
    DT_UNROLL
    for (int row = 0; row < rows; ++row) state[row].write(stored(member, row));
  }
  sync_block();

  for (int slot = warp_index(); slot < tokens * group; slot += config.warps) {
    const int token = slot / group;
    const int head = first_head + slot % group;
    const int column = lane_index() % lanes_per_head * vector_size;
    const Vector normed = gated_norm(mixer.weights, load(out + slot * delta_dim + column),
                                     load(sequence.projected(token) + heads.z(head) + column));
    if (lane_index() < lanes_per_head)
      store(sequence.out(token) + out_column(mixer, heads, head) + column, normed);
  }
}

}  // namespace deltatune::kernels
