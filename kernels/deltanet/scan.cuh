// Phase 2 of the chunked form with the state in registers: the outputs of one segment of one head, from the
// segment's start state. They are turned back into rows through shared memory, and take the gated norm on the
// way out if the block has the whole head. Grid: J-splits, value heads, segments.
#pragma once

#include "kernels/deltanet/scanner.cuh"

namespace deltatune::kernels {

template <Scan config>
DT_DEVICE void run(const ScanParams& params) {
  constexpr ScanShape shape = config.shape;
  constexpr DeltaHeads heads = shape.heads;
  constexpr int chunk = shape.chunk;
  constexpr int lanes_per_row = shape.width() / vector_size;
  constexpr int rows_at_once = shape.threads() / lanes_per_row;
  constexpr int rounds = chunk / rows_at_once;

  const DeltaMixer& mixer = params.mixer;
  const int head = block_y();
  const int segment = block_z();
  const int tokens = mixer.step->tokens;
  const ChunkRange range = chunks_of_segment(params, chunk, segment);
  Scanner<shape> scanner(params, head, block_x());
  float* stored = state_of(mixer, heads, head) + scanner.value() * delta_dim;
  wait_for_previous_kernel();
  release_next_kernel();
  if (range.first >= range.end) return;

  scanner.begin(range, true);
  const i64 slot = i64{segment} * heads.values + head;
  scanner.state = load_sums<delta_dim>(
      params.segments.count == 1 ? stored
                                 : params.segments.starts + slot * state_size + scanner.value() * delta_dim);

  const bool normed = config.applies_gated_norm() && mixer.projected != nullptr;
  const int row = thread_index() / lanes_per_row;
  const int column = thread_index() % lanes_per_row * vector_size;
  for (int step = 0; step < range.end - range.first; ++step) {
    const int first_token = (range.first + step) * chunk + row;
    Packed z[rounds] = {};
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const i64 token = first_token + round * rows_at_once;
      if (normed && token < tokens)
        z[round] = load_packed(mixer.projected + token * heads.projected_width() + heads.z(head) + column);
    }

    // Two tiles in turn, so that one barrier a chunk is enough.
    const SharedTile staged = tile_at(shape.shared().out + step % 2 * chunk * shape.width() * 2, chunk);
    scanner.advance(step, [&](const Sums<chunk>& out) {
      store_operand<true>(staged.from(0, scanner.local_value()), rounded(out));
    });

    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const i64 token = first_token + round * rows_at_once;
      Packed out = load_packed(staged.at(row + round * rows_at_once, column));
      if (normed) out = narrow(gated_norm(mixer.weights, widen(out), widen(z[round])));
      if (token < tokens)
        store(mixer.out + token * heads.out_width() + head * delta_dim + block_x() * shape.width() + column,
              out);
    }
  }
  if (range.end * chunk >= tokens) store_sums(stored, scanner.state);
}

}  // namespace deltatune::kernels
