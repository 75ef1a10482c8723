// Phase 1 of the chunked form without mma.sync: T = (I + strictlower(B K K^T))^-1 by substitution in f32, one
// column a thread, and from it the chunk's record. Grid: value heads, chunks, sequences.
#pragma once

#include "kernels/deltanet/chunk.cuh"
#include "kernels/tiles/block_product.cuh"
#include "kernels/tiles/select.cuh"

namespace deltatune::kernels {

template <BlockSolve config>
DT_DEVICE void run(const ChunkParams& params) {
  using Element = Select<config.operand_bytes == 4, float, Half>;
  constexpr DeltaHeads heads = config.heads;
  constexpr auto shared = config.shared();
  constexpr int chunk = config.chunk;
  constexpr int threads = config.threads();
  const auto k = matrix_at<Element>(shared.keys_and_queries);
  const auto kk = matrix_at<float>(shared.products);
  const auto qk = kk.from(chunk, 0);
  const ChunkGates<chunk> gates{shared_at<float>(shared.gates)};

  const DeltaSequence<heads> sequence{params.mixer};
  const HeadChunk<heads, chunk> own{params, sequence, block_x(), block_y()};
  const bool in_range = own.first_token() < sequence.tokens;
  wait_for_previous_kernel();
  release_next_kernel();
  if (!in_range) return;

  load_matrix<chunk, delta_dim, threads>(k, own.k(), heads.channels());
  load_matrix<chunk, delta_dim, threads>(k.from(chunk, 0), own.q(), heads.channels());
  if (warp_index() == 0) gates.gather(own);
  sync_block();
  multiply_block<2 * chunk, chunk, delta_dim, Order::n_by_k, threads>(kk, k, k, false);
  sync_block();

  // The keys are no longer needed, so T takes their place.
  static_assert(chunk * chunk * 4 <= shared.products.offset);
  const Matrix<float> t{shared_at<float>(shared.keys_and_queries.offset), chunk};
  if (const int j = thread_index(); j < chunk) {
    for (int i = 0; i < chunk; ++i) {
      float sum = 0;
      for (int earlier = 0; earlier < i; ++earlier) sum += *kk.at(i, earlier) * *t.at(earlier, j);
      *t.at(i, j) = i == j ? 1 : -gates.beta[i] * sum;
    }
  }
  sync_block();

  for_each_vector<chunk, chunk, threads>([&](int row, int column) {
    Half* to = own.mixing() + row * 2 * chunk + column;
    store(to, vector_of([&](int i) {
            return gates.decayed(*t.at(column + i, row) * gates.beta[row], column + i, row);
          }));
    store(to + chunk, vector_of([&](int j) {
            return gates.decayed(*qk.at(row, column + j) * query_scale, row, column + j);
          }));
  });
}

}  // namespace deltatune::kernels
