// Sums a row's unnormalised probabilities (weights), by bin of logits or by tile, so that one block can
// finish sampling without taking every exponential itself. The warps along the grid's x share a row's tiles,
// and its y is the row.
#pragma once

#include "kernels/sampling/tokens.cuh"

namespace deltatune::kernels {
namespace sampling {

/// `visit(logits, tile)` for this warp's tiles.
template <class Visit>
DT_DEVICE void for_own_tiles(const Row& row, Visit visit) {
  for_tiles(row, block_x() * warp_size + warp_index(), blocks_in_x() * warp_size, visit);
}

DT_DEVICE void weigh_by_tile(const Row& row, const Scales& scales) {
  for_own_tiles(row, [&](const Vector& logits, int tile) {
    u64 weight = 0;
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) weight += scales.weight_over_min_p(logits[i]);
    weight = over_warp<Sum>(weight);
    if (lane_index() == 0) row.tiles[tile].weight = weight;
  });
}

DT_DEVICE void weigh_by_bin(const Row& row, const Scales& scales) {
  Workspace& shared = workspace();
  const int own = thread_index();
  shared.sums[own] = {};
  shared.counts[own] = 0;
  const Binning binning(row, scales.largest());

  u64 over_min_p = 0;
  for_own_tiles(row, [&](const Vector& logits, int /*tile*/) {
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) {
      const int bin = binning.bin_of(logits[i]);
      const u64 weight = scales.weight(logits[i]);
      add_to(shared.sums[bin], weight);
      over_min_p += scales.if_over_min_p(weight);
      if (row.top_k > 0 && logits[i] != banned) fetch_add(&shared.counts[bin], 1);
    }
  });
  over_min_p = over_block<Sum>(over_min_p);

  Histogram& histogram = *row.histogram;
  if (const u64 weight = joined(shared.sums[own]); weight != 0) atomic_add(&histogram.weights[own], weight);
  if (const u64 count = shared.counts[own]; count != 0) atomic_add(&histogram.counts[own], count);
  if (own == 0) atomic_add(&histogram.weight_over_min_p, over_min_p);
}

}  // namespace sampling

template <SumProbabilities config>
DT_DEVICE void run(const SumProbabilities::Params& params) {
  using namespace sampling;
  const Row row = params.rows[block_y()];
  wait_for_previous_kernel();
  release_next_kernel();

  if (!row.is_weighed()) return;
  const Scales scales(row);
  if (row.method == Method::by_id) {
    weigh_by_tile(row, scales);
  } else {
    weigh_by_bin(row, scales);
  }
}

}  // namespace deltatune::kernels
