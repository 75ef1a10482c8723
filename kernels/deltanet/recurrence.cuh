// The delta rule token by token, in f32:  u = beta (v - e^g S^T k),  S = e^g S + k u^T,  o = s S^T q. Eight
// lanes share a value column of the state, sixteen keys each, in registers. Only u is on the critical path,
// so outputs are reduced over the lanes eight tokens at a time.
// Grid: J-splits, value heads, sequences.
#pragma once

#include "kernels/deltanet/key_share.cuh"
#include "kernels/tiles/register_prefetch.cuh"

namespace deltatune::kernels {

/// Neighbouring lanes have the same keys of different columns, which shared memory serves at twice the rate.
constexpr int columns_per_warp = 4;
using ColumnShare = SpacedKeyShare<columns_per_warp>;

/// A batch of tokens in shared memory.
template <Recurrence config>
struct StagedTokens {
  static constexpr auto shared = config.shared();

  Matrix<float> q{shared_at<float>(shared.q), delta_dim};
  Matrix<float> k{shared_at<float>(shared.k), delta_dim};
  Matrix<float> v{shared_at<float>(shared.v), config.width()};
  Float2* decays_and_betas = shared_at<Float2>(shared.gates);

  /// Advances a column of the state over the batch. The group's lane t returns the output of token t.
  DT_DEVICE float advance(ColumnShare& state, int value) const {
    float outputs[config.batch];
    DT_UNROLL
    for (int t = 0; t < config.batch; ++t) {
      ColumnShare key = ColumnShare::of(k.at(t, 0));
      const auto [decay, beta] = decays_and_betas[t];
      const float recalled = state.partial_dot<4>(key);
      // Independent work, to hide the latency of the reduction over the lanes.
      if (t > 0) outputs[t - 1] = state.partial_dot<1>(ColumnShare::of(q.at(t - 1, 0)));
      DT_UNROLL
      for (int i = 0; i < 16; ++i) state[i] *= decay;
      const float update =
          beta * *v.at(t, value) - (beta * decay) * sum_lanes<ColumnShare::lanes, columns_per_warp>(recalled);
      DT_UNROLL
      for (int i = 0; i < 16; ++i) state[i] = key[i] * update + state[i];
    }
    outputs[config.batch - 1] = state.partial_dot<1>(ColumnShare::of(q.at(config.batch - 1, 0)));
    return query_scale * sum_to_each_lane<config.batch, columns_per_warp>(outputs);
  }
};

/// With fewer than twenty warps each, a P40's SMs would take sixteen heads in two waves. From Volta on, more
/// than three blocks would spill registers.
constexpr int resident_blocks(const Recurrence& config) {
  const int blocks = larger(1, 20 * warp_size / config.threads());
  return DT_SM < 70 ? blocks : smaller(blocks, 3);
}

template <Recurrence config>
DT_DEVICE void run(const DeltaMixer& mixer) {
  constexpr DeltaHeads heads = config.heads;
  constexpr int batch = config.batch;
  constexpr int threads = config.threads();
  static_assert(batch == ColumnShare::lanes);

  const int head = block_y();
  const int first_value = block_x() * config.width();
  const int value = ColumnShare::group();
  const DeltaSequence<heads> sequence{mixer};
  const auto stored = [&] { return sequence.state(head) + (first_value + value) * delta_dim; };
  Half* out = sequence.out(ColumnShare::member()) + out_column(mixer, heads, head) + first_value + value;
  wait_for_previous_kernel();
  release_next_kernel();
  if (sequence.tokens == 0) return;

  RegisterPrefetch<batch, delta_dim, threads> q;
  RegisterPrefetch<batch, delta_dim, threads> k;
  RegisterPrefetch<batch, config.width(), threads> v;
  Gates gates{};
  // Advancing pointers take fewer registers than a base and an offset.
  const Half* rows = sequence.normalised(0);
  const auto fetch = [&](int first) {
    q.fetch(rows + heads.q(head), heads.channels());
    k.fetch(rows + heads.k(head), heads.channels());
    v.fetch(rows + heads.v(head) + first_value, heads.channels());
    rows += batch * heads.channels();
    if (thread_index() < batch) gates = sequence.gates(first + thread_index())[head];
  };
  fetch(0);
  ColumnShare state = ColumnShare::of(stored());
  const StagedTokens<config> staged;

  // The rows that pad the last batch leave the state as it is.
  for (int first = 0; first < sequence.tokens; first += batch) {
    q.deliver(staged.q);
    k.deliver(staged.k);
    v.deliver(staged.v);
    if (thread_index() < batch)
      staged.decays_and_betas[thread_index()] = {fast_exp2(gates.log2_decay), gates.beta};
    sync_block();
    if (first + batch < sequence.tokens) fetch(first + batch);
    const float result = staged.advance(state, value);
    sync_block();
    if (first + ColumnShare::member() < sequence.tokens) store(out, result);
    out += batch * heads.out_width();
  }
  if (!sequence.info.read_only) state.write(stored());
}

}  // namespace deltatune::kernels
