// Turns the segments' maps into their start states, one after the other and in f32: S_(s+1) = M_s S_s + N_s.
// A block takes eight value columns. Each warp multiplies them by sixteen rows of M^T, and then sums up one
// column. Grid: groups of value columns, value heads.
#pragma once

#include "kernels/deltanet/formulas.cuh"

namespace deltatune::kernels {

template <Chain config>
DT_DEVICE void run(const Chain::Params& params) {
  constexpr DeltaHeads heads = config.heads;
  constexpr int rows = Chain::rows;
  constexpr int depth = delta_dim / rows;
  auto* state = shared_at<float>(config.shared().state);
  auto* shares = shared_at<float>(config.shared().shares);

  const Segments& segments = params.segments;
  const int head = block_y();
  const int warp = warp_index();
  const int column = 4 * lane_index();
  const int own = (block_x() * rows + warp) * delta_dim + column;
  const DeltaSequence<heads> sequence{params.mixer, 0};
  const int used = segments.used(ceil_div(sequence.tokens, params.chunk));
  const auto slot = [&](int segment) { return i64{segment} * heads.values + head; };
  const auto start = [&](int segment) { return segments.starts + slot(segment) * state_size + own; };
  const float* stored = sequence.state(head);
  wait_for_previous_kernel();
  release_next_kernel();

  // The scan's last segment overwrites the stored state, perhaps before its first has read it.
  const Float4 initial = load_four(stored + own);
  u32 pending = vote(lane_index() < used - 1 && segments.remembers[slot(lane_index())] != 0);
  store(start(0), initial);
  if (pending == 0) return;

  // This thread's share of a segment's map.
  struct Map {
    Float4 transition[depth];
    Float4 offset;
  };
  const auto fetch = [&](int segment) {
    const float* from = segments.transitions + slot(segment) * state_size + warp * depth * delta_dim + column;
    Map map{.offset = load_four(start(segment + 1))};
    DT_UNROLL
    for (int j = 0; j < depth; ++j) map.transition[j] = load_four(from + j * delta_dim);
    return map;
  };

  Map next = fetch(lowest_bit(pending));
  Float4 current{};
  for (int reached = 0; pending != 0;) {
    const int segment = lowest_bit(pending);
    store(state + warp * delta_dim + column, segment == reached ? current : load_four(start(segment)));
    const Map map = next;
    pending &= pending - 1;
    if (pending != 0) next = fetch(lowest_bit(pending));
    sync_block();

    DT_UNROLL
    for (int row = 0; row < rows; ++row) {
      Float4 share{};
      DT_UNROLL
      for (int j = 0; j < depth; ++j) {
        const float factor = load_four(state + row * delta_dim + warp * depth + j / 4 * 4).values[j % 4];
        DT_UNROLL
        for (int i = 0; i < 4; ++i) share.values[i] += factor * map.transition[j].values[i];
      }
      store(shares + (row * rows + warp) * delta_dim + column, share);
    }
    sync_block();

    current = map.offset;
    DT_UNROLL
    for (int other = 0; other < rows; ++other) {
      const Float4 share = load_four(shares + (warp * rows + other) * delta_dim + column);
      DT_UNROLL
      for (int i = 0; i < 4; ++i) current.values[i] += share.values[i];
    }
    reached = segment + 1;
    store(start(reached), current);
  }
}

}  // namespace deltatune::kernels
