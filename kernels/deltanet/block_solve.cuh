// Phase 1 of the chunked form without mma.sync: T = (I + strictlower(B K K^T))^-1 by substitution in f32, one
// column a thread, and from it the chunk's record. Grid: value heads, chunks, sequences.
#pragma once

#include "kernels/deltanet/chunk.cuh"
#include "kernels/tiles/register_prefetch.cuh"
#include "kernels/tiles/select.cuh"
#include "kernels/tiles/square.cuh"

namespace deltatune::kernels {

/// Computes the lower triangle of a K^T in 16 x 16 tiles, dealt round-robin to the warps, and calls
/// `use(product, row, column)` for each element of those tiles.
template <BlockSolve config, class Element, class Use>
DT_DEVICE void for_products_with_keys(const SquareLayout<Element>& layout, Matrix<Element> a,
                                      Matrix<Element> k, Use use) {
  constexpr int warps = config.threads() / warp_size;
  int row = 0;
  for (int column = warp_index() * square_side;; column += warps * square_side) {
    while (column > row) {
      row += square_side;
      column -= row;
    }
    if (row >= config.chunk) return;
    Square sums{};
    DT_UNROLL
    for (int key = 0; key < delta_dim; key += square_side)
      add_product(sums, a_fragment(a.from(row, key)), b_fragment<OperandLayout::n_by_k>(k.from(column, key)));
    layout.for_each(sums, row, column, use);
  }
}

struct BandOfColumn {
  float rows[square_side];
};

/// Forward substitution: finds sixteen more rows of column j of T = I + lower T, where only what is below the
/// diagonal of `lower` counts. The column is zero above `top`.
DT_DEVICE BandOfColumn substitute(Matrix<float> lower, Matrix<float> t, int top, int first, int j) {
  BandOfColumn band;
  DT_UNROLL
  for (int i = 0; i < square_side; ++i) band.rows[i] = first + i == j ? 1 : 0;
  for (int known = top; known < first; known += vector_size) {
    const Vector above = vector_of([&](int n) { return *t.at(known + n, j); });
    DT_UNROLL
    for (int i = 0; i < square_side; ++i) band.rows[i] += dot(load(lower.at(first + i, known)), above);
  }
  DT_UNROLL
  for (int i = 0; i < square_side; ++i) {
    DT_UNROLL
    for (int n = 0; n < i; ++n)
      band.rows[i] += load_four(lower.at(first + i, first + n / 4 * 4)).values[n % 4] * band.rows[n];
  }
  DT_UNROLL
  for (int i = 0; i < square_side; ++i) *t.at(first + i, j) = band.rows[i];
  return band;
}

template <BlockSolve config>
DT_DEVICE void run(const ChunkParams& params) {
  using Element = Select<config.operand_bytes == 4, float, Half>;
  constexpr DeltaHeads heads = config.heads;
  constexpr auto shared = config.shared();
  constexpr int chunk = config.chunk;
  const auto k = matrix_at<Element>(shared.k);
  const auto q = matrix_at<Element>(shared.q);
  const auto scores = matrix_at<Half>(shared.scores);
  const ChunkGates<chunk> gates{shared_at<float>(shared.gates)};

  const DeltaSequence<heads> sequence{params.mixer};
  const HeadChunk<heads, chunk> own{params, sequence, block_x(), block_y()};
  const bool in_range = own.first_token() < sequence.tokens;
  wait_for_previous_kernel();
  release_next_kernel();
  if (!in_range) return;

  RegisterPrefetch<chunk, delta_dim, config.threads()> keys;
  RegisterPrefetch<chunk, delta_dim, config.threads()> queries;
  keys.fetch(own.k(), heads.channels());
  queries.fetch(own.q(), heads.channels());
  if (warp_index() == 0) gates.gather(own);
  const SquareLayout<Element> layout(shared_at<float>(shared.places), config.threads());
  keys.deliver(k);
  queries.deliver(q);
  sync_block();

  for_products_with_keys<config>(layout, q, k, [&](float qk, int i, int j) {
    store(scores.at(i, j), gates.decayed(qk * query_scale, i, j));
  });
  sync_block();

  // The queries are no longer needed, so -B K K^T takes their place.
  const Matrix<float> lower{shared_at<float>(shared.q.offset), chunk + 4};
  static_assert((chunk + 4) * sizeof(float) <= shared.q.stride * sizeof(Element));
  for_products_with_keys<config>(layout, k, k,
                                 [&](float kk, int i, int j) { *lower.at(i, j) = -gates.beta[i] * kk; });

  // All-zero tiles are left out of the record, as BlockScan skips them.
  Half* record = own.mixing();
  for_each_vector<chunk, chunk, config.threads()>([&](int i, int j) {
    if (j / square_side <= i / square_side)
      store(record + i * 2 * chunk + chunk + j, load_packed(scores.at(i, j)));
  });
  sync_block();

  const int j = thread_index();
  if (j >= chunk) return;
  // The keys are no longer needed either, so T takes their place.
  const Matrix<float> t{shared_at<float>(shared.k.offset), chunk};
  const int top = j / warp_size * warp_size;
  for (int first = top; first < chunk; first += square_side) {
    const BandOfColumn band = substitute(lower, t, top, first, j);
    DT_UNROLL
    for (int i = 0; i < square_side; i += vector_size) {
      store(record + j * 2 * chunk + first + i, vector_of([&](int n) {
              return gates.decayed(band.rows[i + n] * gates.beta[j], first + i + n, j);
            }));
    }
  }
}

}  // namespace deltatune::kernels
