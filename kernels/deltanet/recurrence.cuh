// The delta rule token by token, in f32:  u = beta (v - e^g S^T k),  S = e^g S + k u^T,  o = s S^T q.
// Eight lanes share two value columns of the state, sixteen keys each, in registers.
// Grid: J-splits, value heads, sequences.
#pragma once

#include "kernels/deltanet/key_share.cuh"
#include "kernels/tiles/block_product.cuh"

namespace deltatune::kernels {

template <Recurrence config>
DT_DEVICE void run(const DeltaMixer& mixer) {
  constexpr DeltaHeads heads = config.heads;
  constexpr auto shared = config.shared();
  constexpr int batch = config.batch;
  constexpr int width = config.width();
  constexpr int threads = config.threads();
  const Matrix<float> q{shared_at<float>(shared.q), delta_dim};
  const Matrix<float> k{shared_at<float>(shared.k), delta_dim};
  const Matrix<float> v{shared_at<float>(shared.v), width};
  const Matrix<float> out{shared_at<float>(shared.out), width};
  auto* gates = shared_at<Gates>(shared.gates);

  const int head = block_y();
  const int first_value = block_x() * width;
  const int value = thread_index() / KeyShare::lanes * 2;
  const DeltaSequence<heads> sequence{mixer};
  float* stored = sequence.state(head) + (first_value + value) * delta_dim;
  wait_for_previous_kernel();
  release_next_kernel();
  KeyShare state[2] = {KeyShare::of(stored), KeyShare::of(stored + delta_dim)};

  for (int first = 0; first < sequence.tokens; first += batch) {
    const Half* rows = sequence.normalised(first);
    load_matrix<batch, delta_dim, threads>(q, rows + heads.q(head), heads.channels());
    load_matrix<batch, delta_dim, threads>(k, rows + heads.k(head), heads.channels());
    load_matrix<batch, width, threads>(v, rows + heads.v(head) + first_value, heads.channels());
    if (thread_index() < batch) gates[thread_index()] = sequence.gates(first + thread_index())[head];
    sync_block();

    const int count = smaller(batch, sequence.tokens - first);
    for (int t = 0; t < count; ++t) {
      KeyShare key = KeyShare::of(k.at(t, 0));
      const KeyShare query = KeyShare::of(q.at(t, 0));
      const float decay = fast_exp2(gates[t].log2_decay);
      DT_UNROLL
      for (int j = 0; j < 2; ++j) {
        const float update = gates[t].beta * (*v.at(t, value + j) - decay * state[j].dot(key));
        DT_UNROLL
        for (int i = 0; i < 16; ++i) state[j][i] = decay * state[j][i] + key[i] * update;
        const float result = query_scale * state[j].dot(query);
        if (lane_index() % KeyShare::lanes == 0) *out.at(t, value + j) = result;
      }
    }
    sync_block();

    for_each_vector<batch, width, threads>([&](int t, int column) {
      if (t >= count) return;
      store(sequence.out(first + t) + out_column(mixer, heads, head) + first_value + column,
            load(out.at(t, column)));
    });
  }
  if (sequence.read_only) return;
  state[0].write(stored);
  state[1].write(stored + delta_dim);
}

}  // namespace deltatune::kernels
