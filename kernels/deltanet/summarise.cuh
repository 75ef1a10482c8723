// Reduces every segment but the last to its affine map S' = M S + N. N is where a zero state ends up; M is
// where the identity does when V is zero. Grid: J-splits, value heads, segments for N and then again for M.
#pragma once

#include "kernels/deltanet/scanner.cuh"

namespace deltatune::kernels {

/// Each token's (I - beta k k^T) is a contraction, so what is left of a state after some chunks is at most
/// the product of their decays. Below this it is lost in the rounding of f32.
constexpr float forgotten = 0x1p-24F;

/// The last chunk of the range from which on the decay erases all earlier state, or -1.
template <ScanShape shape>
DT_DEVICE int find_horizon(const ScanParams& params, int head, ChunkRange range) {
  float kept = 1;
  for (int last = range.end - 1; last >= range.first; last -= warp_size) {
    const int index = last - lane_index();
    const i64 record = i64{index} * shape.heads.values + head;
    const float decay = index >= range.first ? params.records.decays[(2 * record + 1) * shape.chunk - 1] : 1;
    kept *= scan_lanes(decay, [](float a, float b) { return a * b; });
    if (const u32 gone = vote(kept < forgotten && index >= range.first)) return last - lowest_bit(gone);
    kept = shuffle(kept, warp_size - 1);
  }
  return -1;
}

template <Summarise config>
DT_DEVICE void run(const ScanParams& params) {
  constexpr ScanShape shape = config.shape;
  const Segments& segments = params.segments;
  const int head = block_y();
  const int segment = block_z() % (segments.count - 1);
  const bool builds_transition = block_z() >= segments.count - 1;
  const DeltaSequence<shape.heads> sequence{params.mixer, 0};
  const int chunks = ceil_div(sequence.tokens, shape.chunk);
  const ChunkRange range = chunks_of_segment(segments, chunks, segment);
  const bool has_successor = range.end < chunks;
  Scanner<shape> scanner(params, sequence, head, block_x());
  wait_for_previous_kernel();
  release_next_kernel();
  if (!has_successor) return;

  // The first segment's start state is known, so it simply runs from there.
  const int horizon = find_horizon<shape>(params, head, range);
  const bool remembers = horizon < 0 && segment > 0;
  if (builds_transition && !remembers) return;
  const ChunkRange needed{larger(horizon, range.first), range.end};
  scanner.begin(needed, !builds_transition);

  const int rows = scanner.value() * delta_dim;
  if (builds_transition) {
    scanner.state.update([&](Float2, int i) {
      const int past_diagonal = column_of_pair(i) - scanner.value() - row_of_pair(i);
      return Float2{past_diagonal == 0 ? 1.0F : 0.0F, past_diagonal == -1 ? 1.0F : 0.0F};
    });
  } else if (segment == 0 && horizon < 0) {
    scanner.state = load_accumulator<delta_dim>(sequence.state(head) + rows);
  }
  for (int step = 0; step < needed.end - needed.first; ++step)
    scanner.advance(
        step, [] {}, nullptr);

  const i64 slot = i64{segment} * shape.heads.values + head;
  if (builds_transition)
    return store_accumulator(segments.transitions + slot * state_size + rows, scanner.state);
  store_accumulator(segments.starts + (slot + shape.heads.values) * state_size + rows, scanner.state);
  if (block_x() == 0 && thread_index() == 0) segments.remembers[slot] = remembers ? 1 : 0;
}

}  // namespace deltatune::kernels
