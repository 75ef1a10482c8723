// Phase 2 of the chunked form without mma.sync, scalar or on WMMA. The block keeps `width` value columns of
// the state in shared memory, transposed, and walks through the chunks:
//
//     U = (D * T) B (V - e^c K S)      O = s e^c Q S + s (D * Q K^T) U      S = e^c_C S + K^T e^(c_C - c) U
//
// Grid: J-splits, value heads, sequences.
#pragma once

#include "kernels/deltanet/chunk.cuh"
#include "kernels/tiles/block_product.cuh"
#include "kernels/tiles/select.cuh"

namespace deltatune::kernels {

template <BlockScan config>
DT_DEVICE void run(const ChunkParams& params) {
  using Element = Select<config.operand_bytes == 4, float, Half>;
  constexpr DeltaHeads heads = config.heads;
  constexpr auto shared = config.shared();
  constexpr int chunk = config.chunk;
  constexpr int width = config.width();
  constexpr int threads = config.threads();
  const auto state = matrix_at<float>(shared.state);
  const auto state_operand = matrix_at<Element>(sizeof(Element) == 2 ? shared.rounded_state : shared.state);
  const auto k = matrix_at<Element>(shared.keys_and_queries);
  const auto mixing = matrix_at<Element>(shared.mixing);
  const auto sums = matrix_at<float>(shared.sums);  // K S, and later U
  const auto out = sums.from(0, chunk);
  const auto update = matrix_at<Element>(shared.updates);
  const auto decayed_update = update.from(0, chunk);
  auto* from_start = shared_at<float>(shared.decays);
  const float* to_end = from_start + chunk;

  const DeltaMixer& mixer = params.mixer;
  const int head = block_y();
  const int first_value = block_x() * width;
  const DeltaSequence<heads> sequence{mixer};
  float* stored = sequence.state(head) + first_value * delta_dim;
  wait_for_previous_kernel();
  release_next_kernel();
  load_matrix<width, delta_dim, threads>(state, stored, delta_dim);

  for (int first = 0; first < sequence.tokens; first += chunk) {
    const HeadChunk<heads, chunk> own{params, sequence, head, first / chunk};
    load_matrix<chunk, delta_dim, threads>(k, own.k(), heads.channels());
    load_matrix<chunk, delta_dim, threads>(k.from(chunk, 0), own.q(), heads.channels());
    load_matrix<chunk, 2 * chunk, threads>(mixing, own.mixing(), 2 * chunk);
    if (thread_index() < 2 * chunk) from_start[thread_index()] = own.decays()[thread_index()];
    if constexpr (sizeof(Element) == 2)
      load_matrix<width, delta_dim, threads>(state_operand, state.data, state.stride);
    sync_block();

    multiply_block<width, 2 * chunk, delta_dim, Order::n_by_k, threads>(sums, state_operand, k, false);
    sync_block();

    for_each_vector<chunk, width, threads>([&](int t, int value) {
      const Vector v = load(own.v() + t * heads.channels() + first_value + value);
      DT_UNROLL
      for (int i = 0; i < vector_size; ++i) {
        store(update.at(value + i, t), v[i] - from_start[t] * *sums.at(value + i, t));
        *out.at(value + i, t) *= query_scale * from_start[t];
      }
    });
    for_each_vector<width, delta_dim, threads>([&](int value, int key) {
      store(state.at(value, key), load(state.at(value, key)) * from_start[chunk - 1]);
    });
    sync_block();

    multiply_block<width, chunk, chunk, Order::k_by_n, threads>(sums, update, mixing, false);
    sync_block();

    for_each_vector<width, chunk, threads>([&](int value, int t) {
      const Vector u = load(sums.at(value, t));
      store(update.at(value, t), u);
      store(decayed_update.at(value, t), u * load(to_end + t));
    });
    sync_block();

    multiply_block<width, chunk, chunk, Order::n_by_k, threads>(out, update, mixing.from(0, chunk), true);
    multiply_block<width, delta_dim, chunk, Order::k_by_n, threads>(state, decayed_update, k, true);
    sync_block();

    for_each_vector<chunk, width, threads>([&](int t, int value) {
      if (first + t >= sequence.tokens) return;
      store(sequence.out(first + t) + out_column(mixer, heads, head) + first_value + value,
            vector_of([&](int i) { return *out.at(value + i, t); }));
    });
  }
  if (sequence.read_only) return;
  for_each_vector<width, delta_dim, threads>(
      [&](int value, int key) { store(stored + value * delta_dim + key, load(state.at(value, key))); });
}

}  // namespace deltatune::kernels
