// Applies penalties, bias and the token mask to the logits, and writes each tile's TileSummary. A warp takes
// a tile, and the grid's y is the row.
#pragma once

#include "kernels/sampling/tokens.cuh"

namespace deltatune::kernels {
namespace sampling {

/// The tile's argmax, as a rank. The first lane that holds the largest logit has the lowest id.
DT_DEVICE u64 best_in_tile(const Vector& logits, int tile) {
  float largest = logits[0];
  int place = 0;
  DT_UNROLL
  for (int i = 1; i < vector_size; ++i) {
    if (logits[i] > largest) largest = logits[i], place = i;
  }
  const int lane = lowest_bit(vote(largest == over_warp<Max>(largest)));
  const float best = shuffle(largest, lane);
  return rank_of(best, static_cast<int>(shuffle(static_cast<float>(first_token(tile) + place), lane)));
}

DT_DEVICE float least_in_tile(const Vector& logits) {
  float least = largest_float;
  DT_UNROLL
  for (int i = 0; i < vector_size; ++i) least = logits[i] == banned ? least : Min{}(least, logits[i]);
  return over_warp<Min>(least);
}

DT_DEVICE void note_softmax(const Vector& logits, int tile, TileSummary& notes) {
  const float largest = logit_of(best_in_tile(logits, tile));
  float sum = 0;
  DT_UNROLL
  for (int i = 0; i < vector_size; ++i) sum += exponential(logits[i] - largest);
  sum = over_warp<Sum>(sum);
  if (lane_index() == 0) notes.model_largest = largest, notes.model_sum = sum;
}

DT_DEVICE int first_adjustment_from(u32 token, const Row& row) {
  int low = 0;
  for (int high = row.adjustment_count; low < high;) {
    const int middle = (low + high) / 2;
    if (row.adjustments[middle].token < token) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// A lane takes a draft, unless an earlier one is the same token, and adjusts its logit afresh.
DT_DEVICE void penalise_drafts(const Row& row, u32 start, float* staged) {
  if (lane_index() >= row.draft_count) return;
  const u32 token = row.drafts[lane_index()];
  if (token - start >= tile_logits || token >= static_cast<u32>(row.tokens)) return;
  const int place = first_adjustment_from(token, row);
  const bool is_listed = place < row.adjustment_count && row.adjustments[place].token == token;
  Adjustment adjustment = is_listed ? row.adjustments[place] : Adjustment{};
  for (int i = 0; i < row.draft_count; ++i) {
    if (static_cast<u32>(row.drafts[i]) != token) continue;
    if (i < lane_index()) return;
    adjustment.add_generated();
  }
  staged[token - start] = adjustment.apply(row.model_logits[token], row.penalties);
}

/// Any lane may adjust any logit, so they pass through shared memory.
DT_DEVICE Vector adjust(Vector logits, const Row& row, int tile) {
  float* staged = shared_at<float>(0) + warp_index() * tile_logits;
  store(staged + lane_index() * vector_size, logits);
  sync_warp();
  const u32 start = tile * tile_logits;
  for (int i = first_adjustment_from(start, row) + lane_index(); i < row.adjustment_count; i += warp_size) {
    const Adjustment adjustment = row.adjustments[i];
    const u32 place = adjustment.token - start;
    if (place >= tile_logits) break;
    staged[place] = adjustment.apply(staged[place], row.penalties);
  }
  sync_warp();
  penalise_drafts(row, start, staged);
  sync_warp();
  logits = load(staged + lane_index() * vector_size);

  const int first = first_token(tile);
  const u32 allowed = row.allowed != nullptr && first < row.tokens ? row.allowed[first / vector_size] : ~0U;
  return vector_of([&](int i) { return (allowed >> i & 1) != 0 ? logits[i] : banned; });
}

DT_DEVICE void clear(Histogram& histogram) {
  for (int bin = thread_index(); bin < bins; bin += ApplyPenalties::threads())
    histogram.weights[bin] = histogram.counts[bin] = 0;
  if (thread_index() == 0) histogram.weight_over_min_p = 0;
}

}  // namespace sampling

template <ApplyPenalties config>
DT_DEVICE void run(const ApplyPenalties::Params& params) {
  using namespace sampling;
  const Row& row = params.rows[block_y()];
  const int tile = block_x() * ApplyPenalties::warps + warp_index();
  wait_for_previous_kernel();
  release_next_kernel();

  if (block_x() == 0 && row.method == Method::histogram) clear(*row.histogram);
  if (tile * tile_logits >= config.vocabulary) return;
  TileSummary& notes = row.tiles[tile];
  Vector logits = load_tile(row.model_logits, row.tokens, tile);

  if (row.reported > 0) {
    note_softmax(load_tile(row.model_logits, config.vocabulary, tile), tile, notes);
    const u64 best = best_in_tile(logits, tile);
    if (lane_index() == 0) notes.model_best = best;
  }
  if (row.adjusted != nullptr) {
    logits = adjust(logits, row, tile);
    store(row.adjusted + first_token(tile), logits);
  }
  const u64 best = best_in_tile(logits, tile);
  if (lane_index() == 0) notes.best = best;
  if (row.method == Method::histogram) {
    const float least = least_in_tile(logits);
    if (lane_index() == 0) notes.least = least;
  }
}

}  // namespace deltatune::kernels
