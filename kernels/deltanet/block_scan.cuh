// Phase 2 of the chunked form without mma.sync, scalar or on WMMA. The block takes `width` value columns of
// the state through the chunks, and prefetches each while it works on the previous one:
//
//     U = (D * T) B (V - e^c K S)      O = s e^c Q S + s (D * Q K^T) U      S = e^c_C S + K^T e^(c_C - c) U
//
// A warp keeps sixteen keys of the state in registers, and takes the same 16 x 16 tiles of every chunk's U
// and O.
// Grid: J-splits, value heads, sequences.
#pragma once

#include "kernels/deltanet/chunk.cuh"
#include "kernels/tiles/register_prefetch.cuh"
#include "kernels/tiles/select.cuh"
#include "kernels/tiles/square.cuh"

namespace deltatune::kernels {

/// This warp's 16 x 16 tiles of a [token][value] matrix.
template <BlockScan config>
struct OwnSquares {
  static constexpr int warps = config.threads() / warp_size;
  static constexpr int across = config.width() / square_side;
  static constexpr int all = config.chunk / square_side * across;
  static constexpr int most = ceil_div(all, warps);

  u32 warp = warp_index();

  /// Calls `visit(its number among them, first token, first value)` for each.
  template <class Visit>
  DT_DEVICE void for_each(Visit visit) const {
    DT_UNROLL
    for (int i = 0; i < most; ++i) {
      const u32 square = i * warps + warp;
      if (all >= warps || square < all)
        visit(i, square / across * square_side, square % across * square_side);
    }
  }
};

/// A chunk prefetched into registers.
template <BlockScan config>
struct FetchedChunk {
  static constexpr int chunk = config.chunk;

  RegisterPrefetch<chunk, delta_dim, config.threads()> k, q;
  RegisterPrefetch<chunk, config.width(), config.threads()> v;
  RegisterPrefetch<chunk, 2 * chunk, config.threads()> mixing;
  float decay = 0;

  DT_DEVICE void fetch(const HeadChunk<config.heads, chunk>& from, int first_value) {
    constexpr int stride = config.heads.channels();
    k.fetch(from.k(), stride);
    q.fetch(from.q(), stride);
    v.fetch(from.v() + first_value, stride);
    mixing.fetch(from.mixing(), 2 * chunk);
    if (thread_index() < 2 * chunk) decay = from.decays()[thread_index()];
  }
};

template <BlockScan config>
DT_DEVICE void run(const ChunkParams& params) {
  using Element = Select<config.operand_bytes == 4, float, Half>;
  constexpr DeltaHeads heads = config.heads;
  constexpr auto shared = config.shared();
  constexpr int chunk = config.chunk;
  constexpr int across = OwnSquares<config>::across;
  static_assert(OwnSquares<config>::warps * square_side == delta_dim && 2 * chunk <= delta_dim);
  const auto s = matrix_at<Element>(shared.state);
  const auto k = matrix_at<Element>(shared.k);
  const auto q = matrix_at<Element>(shared.q);
  const auto v = matrix_at<Element>(shared.values);
  const auto mixing = matrix_at<Element>(shared.mixing);
  auto* from_start = shared_at<float>(shared.decays);
  const float* to_end = from_start + chunk;
  // Each of these aliases a buffer that is dead by then.
  const auto error = v;
  const auto u = s;
  const auto decayed_u = s.from(chunk, 0);
  const auto out = error;
  const auto square_of = [](Matrix<Element> b, int row, int value) {
    return b_fragment<OperandLayout::k_by_n>(b.from(row, value));
  };

  const int head = block_y();
  const int first_value = block_x() * config.width();
  const DeltaSequence<heads> sequence{params.mixer};
  const OwnSquares<config> squares;
  const SquareLayout<Element> layout(shared_at<float>(shared.places), config.threads());
  const int own_keys = squares.warp * square_side;
  float* stored = sequence.state(head) + first_value * delta_dim;
  const int first_column = out_column(params.mixer, heads, head) + first_value;
  Square state[across];
  const auto for_each_of_state = [&](auto visit) {
    DT_UNROLL
    for (int j = 0; j < across; ++j) layout.for_each(state[j], own_keys, j * square_side, visit);
  };
  wait_for_previous_kernel();
  release_next_kernel();
  if (sequence.tokens == 0) return;

  FetchedChunk<config> next;
  next.fetch({params, sequence, head, 0}, first_value);
  for_each_of_state([&](float& sum, int key, int value) { sum = stored[value * delta_dim + key]; });

  for (int first = 0; first < sequence.tokens; first += chunk) {
    next.k.deliver(k);
    next.q.deliver(q);
    next.v.deliver(v);
    next.mixing.deliver(mixing);
    if (thread_index() < 2 * chunk) from_start[thread_index()] = next.decay;
    if (first + chunk < sequence.tokens) next.fetch({params, sequence, head, first / chunk + 1}, first_value);
    for_each_of_state([&](float sum, int key, int value) { store(s.at(key, value), sum); });
    sync_block();

    Square o[OwnSquares<config>::most] = {};
    squares.for_each([&](int i, int token, int column) {
      Square ks{};
      DT_UNROLL
      for (int key = 0; key < delta_dim; key += square_side) {
        const auto right = square_of(s, key, column);
        add_product(ks, a_fragment(k.from(token, key)), right);
        add_product(o[i], a_fragment(q.from(token, key)), right);
      }
      layout.for_each(o[i], token, column,
                      [&](float& sum, int t, int) { sum *= query_scale * from_start[t]; });
      layout.for_each(ks, token, column, [&](float& sum, int t, int value) {
        sum = widen(*v.at(t, value)) - from_start[t] * sum;
      });
      layout.for_each(ks, token, column,
                      [&](float sum, int t, int value) { store(error.at(t, value), sum); });
    });
    sync_block();

    squares.for_each([&](int /*i*/, int token, int column) {
      Square sums{};
      for (int earlier = 0; earlier <= token; earlier += square_side)
        add_product(sums, a_fragment<true>(mixing.from(earlier, token)), square_of(error, earlier, column));
      Square decayed = sums;
      layout.for_each(decayed, token, column, [&](float& sum, int t, int) { sum *= to_end[t]; });
      layout.for_each(sums, token, column, [&](float sum, int t, int value) { store(u.at(t, value), sum); });
      layout.for_each(decayed, token, column,
                      [&](float sum, int t, int value) { store(decayed_u.at(t, value), sum); });
    });
    const float chunk_decay = from_start[chunk - 1];
    for_each_of_state([&](float& sum, int, int) { sum *= chunk_decay; });
    sync_block();

    DT_UNROLL
    for (int token = 0; token < chunk; token += square_side) {
      const auto left = a_fragment<true>(k.from(token, own_keys));
      DT_UNROLL
      for (int j = 0; j < across; ++j)
        add_product(state[j], left, square_of(decayed_u, token, j * square_side));
    }
    squares.for_each([&](int i, int token, int column) {
      for (int earlier = 0; earlier <= token; earlier += square_side)
        add_product(o[i], a_fragment(mixing.from(token, chunk + earlier)), square_of(u, earlier, column));
      layout.for_each(o[i], token, column,
                      [&](float sum, int t, int value) { store(out.at(t, value), sum); });
    });
    sync_block();

    // Each thread reads the vectors that it will itself overwrite with the next chunk's values.
    for_each_vector<chunk, config.width(), config.threads()>([&](int t, int value) {
      if (first + t < sequence.tokens)
        store(sequence.out(first + t) + first_column + value, load(out.at(t, value)));
    });
  }
  if (sequence.read_only) return;
  for_each_of_state([&](float sum, int key, int value) { stored[value * delta_dim + key] = sum; });
}

}  // namespace deltatune::kernels
