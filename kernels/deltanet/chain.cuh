// Turns the segments' affine maps into their start states, one after the other: S_(s+1) = M_s S_s + N_s. A
// block takes sixteen value columns, and each warp sixteen keys of them. States stay in f32, and are
// multiplied as two 16-bit operands: the rounded value and its rounding error.
// Grid: groups of value columns, value heads.
#pragma once

#include "kernels/deltanet/formulas.cuh"
#include "kernels/tiles/warp_mma.cuh"

namespace deltatune::kernels {

/// A thread's share of one segment's affine map, prefetched into registers.
struct SegmentMap {
  static constexpr int rows_at_once = Chain::threads() / lanes_per_head;

  Packed transition[delta_dim / rows_at_once];
  Accumulator<16> offset;

  static DT_DEVICE int row(int round) { return round * rows_at_once + thread_index() / lanes_per_head; }
  static DT_DEVICE int column() { return thread_index() % lanes_per_head * vector_size; }
};

template <Chain config>
DT_DEVICE void run(const Chain::Params& params) {
  constexpr DeltaHeads heads = config.heads;
  constexpr int rounds = delta_dim / SegmentMap::rows_at_once;
  const SharedTile transition = tile_at(Chain::shared().transition, delta_dim);
  const SharedTile nearest = tile_at(Chain::shared().nearest, warp_rows);
  const SharedTile rest = tile_at(Chain::shared().rest, warp_rows);

  const Segments& segments = params.segments;
  const int head = block_y();
  const int first_key = warp_index() * 16;
  const int own = block_x() * warp_rows * delta_dim + first_key;
  const DeltaSequence<heads> sequence{params.mixer, 0};
  const int used = segments.used(ceil_div(sequence.tokens, params.chunk));
  const auto slot = [&](int segment) { return i64{segment} * heads.values + head; };
  const auto start = [&](int segment) { return segments.starts + slot(segment) * state_size + own; };
  const auto fetch = [&](int segment) {
    SegmentMap map{.offset = load_accumulator<16>(start(segment + 1), delta_dim)};
    const Half* from = segments.transitions + slot(segment) * state_size + SegmentMap::column();
    DT_UNROLL
    for (int i = 0; i < rounds; ++i) map.transition[i] = load_packed(from + SegmentMap::row(i) * delta_dim);
    return map;
  };
  const float* stored = sequence.state(head);
  wait_for_previous_kernel();
  release_next_kernel();

  // The scan's last segment overwrites the stored state, perhaps before its first has read it.
  Accumulator<16> state = load_accumulator<16>(stored + own, delta_dim);
  u32 pending = vote(lane_index() < used - 1 && segments.remembers[slot(lane_index())] != 0);
  store_accumulator(start(0), state, delta_dim);
  if (pending == 0) return;

  SegmentMap map = fetch(lowest_bit(pending));
  for (int reached = 0; pending != 0;) {
    const int segment = lowest_bit(pending);
    if (segment != reached) state = load_accumulator<16>(start(segment), delta_dim);
    const Fragment<16> halves = rounded(state);
    store_fragment(nearest.from(0, first_key), halves);
    store_fragment(rest.from(0, first_key),
                   fragment_of<16>([&](int i) { return state.pair(i) - unpack(halves.pairs[i]); }));
    DT_UNROLL
    for (int i = 0; i < rounds; ++i)
      store(transition.at(SegmentMap::row(i), SegmentMap::column()), map.transition[i]);
    state = map.offset;
    pending &= pending - 1;
    if (pending != 0) map = fetch(lowest_bit(pending));
    sync_block();

    WarpMma::multiply<OperandLayout::k_by_n>(Into::add, state, load_fragment<delta_dim>(rest),
                                             transition.from(0, first_key));
    WarpMma::multiply<OperandLayout::k_by_n>(Into::add, state, load_fragment<delta_dim>(nearest),
                                             transition.from(0, first_key));
    reached = segment + 1;
    store_accumulator(start(reached), state, delta_dim);
    sync_block();
  }
}

}  // namespace deltatune::kernels
