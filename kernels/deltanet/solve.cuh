// Phase 1 of the chunked form on mma.sync: T = (I + L)^-1 with L = strictlower(B K K^T), and from it the
// chunk's record. The 16 x 16 diagonal blocks are inverted by substitution in f32. The rest follows block by
// block in F16, which has three bits more than BF16 and enough range, as T stays within [-1, 1]. A warp takes
// a band of 16 tokens. Grid: value heads, chunks, sequences.
#pragma once

#include "kernels/deltanet/chunk.cuh"
#include "kernels/tiles/warp_mma.cuh"

namespace deltatune::kernels {

template <int chunk>
DT_DEVICE Accumulator<chunk> times_keys(SharedTile band, SharedTile k) {
  Accumulator<chunk> products;
  WarpMma::multiply<OperandLayout::n_by_k>(Into::fresh, products, load_fragment<delta_dim>(band), k);
  return products;
}

/// Replaces a 16 x 16 block, of which only the part below the diagonal counts, with (I + that)^-1 transposed.
DT_DEVICE void invert_diagonal(float* block) {
  const int j = lane_index() % 16;
  float column[16];
  DT_UNROLL
  for (int i = 0; i < 16; ++i) {
    column[i] = i == j ? 1 : 0;
    DT_UNROLL
    for (int earlier = 0; earlier < i; ++earlier) {
      column[i] -= load_four(block + i * 16 + earlier / 4 * 4).values[earlier % 4] * column[earlier];
    }
  }
  sync_warp();
  const bool second_half = lane_index() >= 16;
  store(block + j * 16 + (second_half ? 8 : 0),
        vector_of([&](int i) { return second_half ? column[8 + i] : column[i]; }));
  sync_warp();
}

/// Writes the band's rows of -L to `lower` in F16, with the diagonal block replaced by its block of T, and
/// returns that block transposed.
template <int chunk>
DT_DEVICE Accumulator<16> write_lower_band(int band, SharedTile k, const float* beta, SharedTile lower,
                                           float* diagonal) {
  Accumulator<chunk> l = times_keys<chunk>(k.from(16 * band, 0), k);
  l.update([&](Float2 pair, int i) { return pair * beta[16 * band + row_of_pair(i)]; });
  store_fragment(lower.from(16 * band, 0), fragment_of<chunk, true>([&](int i) { return l.pair(i) * -1; }));
  DT_UNROLL
  for (int i = 0; i < l.pairs; ++i) {
    if (i / 4 == band) store(diagonal + row_of_pair(i) * 16 + column_of_pair(i % 4), l.pair(i));
  }
  sync_warp();

  invert_diagonal(diagonal);
  const Accumulator<16> inverse = load_accumulator<16>(diagonal);
  store_fragment<true>(lower.from(16 * band, 16 * band),
                       fragment_of<16, true>([&](int i) { return inverse.pair(i); }));
  return inverse;
}

/// The band's columns of T, by T_ij = -T_ii sum_m L_im T_mj. Held transposed, each block is the next one's A
/// fragment.
template <int chunk>
DT_DEVICE void write_update_band(int band, const Accumulator<16>& own_diagonal, SharedTile lower,
                                 const ChunkGates<chunk>& gates, SharedTile mixing) {
  const auto in_f16 = [](const Accumulator<16>& block) {
    return fragment_of<16, true>([&](int i) { return block.pair(i); });
  };
  Fragment<16> solved[chunk / 16];
  DT_UNROLL
  for (int i = 0; i < chunk / 16; ++i) {
    Accumulator<16> block = i == band ? own_diagonal : Accumulator<16>{};
    if (i > band) {
      DT_UNROLL
      for (int m = 0; m < i; ++m)
        F16WarpMma::multiply<OperandLayout::n_by_k>(Into::add, block, solved[m], lower.from(16 * i, 16 * m));
      F16WarpMma::multiply<OperandLayout::n_by_k>(Into::fresh, block, in_f16(block),
                                                  lower.from(16 * i, 16 * i));
    }
    solved[i] = in_f16(block);
    store_fragment(mixing.from(16 * band, 16 * i), fragment_of<16>([&](int pair) {
                     const int from = 16 * band + row_of_pair(pair);
                     const int to = 16 * i + column_of_pair(pair);
                     const Float2 t = block.pair(pair) * gates.beta[from];
                     return Float2{gates.decayed(t.x, to, from), gates.decayed(t.y, to + 1, from)};
                   }));
  }
}

template <int chunk>
DT_DEVICE void write_score_band(int band, SharedTile q, SharedTile k, const ChunkGates<chunk>& gates,
                                SharedTile mixing) {
  const Accumulator<chunk> qk = times_keys<chunk>(q.from(16 * band, 0), k);
  sync_warp();
  store_fragment(mixing.from(16 * band, chunk), fragment_of<chunk>([&](int pair) {
                   const int to = 16 * band + row_of_pair(pair);
                   const int from = column_of_pair(pair);
                   const Float2 score = qk.pair(pair) * query_scale;
                   return Float2{gates.decayed(score.x, to, from), gates.decayed(score.y, to, from + 1)};
                 }));
}

template <Solve config>
DT_DEVICE void run(const ChunkParams& params) {
  constexpr DeltaHeads heads = config.heads;
  constexpr auto shared = config.shared();
  constexpr int chunk = config.chunk;
  constexpr int bands = chunk / 16;
  constexpr int threads = config.threads();
  const SharedTile q = tile_at(shared.q, chunk);
  const SharedTile k = tile_at(shared.k, chunk);
  const SharedTile lower = tile_at(shared.lower, chunk);
  // Each band of queries has one reader, which finishes before the band is overwritten.
  const SharedTile mixing = q;
  const ChunkGates<chunk> gates{shared_at<float>(shared.gates)};

  const DeltaSequence<heads> sequence{params.mixer};
  const HeadChunk<heads, chunk> own{params, sequence, block_x(), block_y()};
  const int warp = warp_index();
  const int band = warp % bands;
  const bool in_range = own.first_token() < sequence.tokens;
  wait_for_previous_kernel();
  release_next_kernel();
  if (!in_range) return;

  copy_tile<chunk, delta_dim, threads>(k, own.k(), heads.channels());
  copy_tile<chunk, delta_dim, threads>(q, own.q(), heads.channels());
  commit_copies();
  if (warp == 0) gates.gather(own);
  wait_for_copies<0>();
  sync_block();

  // With two warps a band, one takes the scores while the other starts on the inverse.
  Accumulator<16> own_diagonal{};
  if (warp >= config.warps - bands) write_score_band(band, q, k, gates, mixing);
  if (warp < bands) {
    own_diagonal = write_lower_band<chunk>(band, k, gates.beta, lower,
                                           shared_at<float>(shared.diagonal) + band * 16 * 16);
  }
  sync_block();
  if (warp < bands) write_update_band(band, own_diagonal, lower, gates, mixing);
  sync_block();

  for_each_vector<chunk, 2 * chunk, threads>([&](int row, int column) {
    store(own.mixing() + row * 2 * chunk + column, load_packed(mixing.at(row, column)));
  });
}

}  // namespace deltatune::kernels
