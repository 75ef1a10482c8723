// The softmax between cuBLAS's two GEMMs: one window of scores to causal weights. It is online across
// windows, so the row's accumulator is rescaled too. A warp takes a row.
// Grid: rows, KV heads.
#pragma once

#include "kernels/attention/rows.cuh"

namespace deltatune::kernels {

template <WindowSoftmax config>
DT_DEVICE void run(const WindowSoftmax::Params& params) {
  constexpr int stride = warp_size * vector_size;
  const AttentionMixer& mixer = params.mixer;
  const Rows<config.heads> rows{mixer, block_y()};
  const int local_row = block_x() * WindowSoftmax::warps + warp_index();
  const int row = params.first_row + local_row;
  const int own = lane_index() * vector_size;
  wait_for_previous_kernel();
  release_next_kernel();
  if (local_row >= params.rows) return;

  const i64 offset = (i64{rows.kv_head} * params.rows + local_row) * params.keys;
  const int visible = rows.last_key(row) - params.first_key;
  const auto visible_scores = [&](int key) {
    const Vector scores = load(params.scores + offset + key);
    return vector_of([&](int i) { return key + i <= visible ? scores[i] : masked_score(); });
  };

  SoftmaxState totals = params.first_key == 0 ? no_keys : mixer.partial_totals[rows.index(row)];
  float largest = masked_score();
  for (int key = own; key < params.keys; key += stride) {
    for (const float score : visible_scores(key).values) largest = maximum(largest, score);
  }
  const float rescale = raise(totals, max_lanes(largest));

  float sum = 0;
  for (int key = own; key < params.keys; key += stride) {
    const Vector scores = visible_scores(key);
    const Vector weights = vector_of([&](int i) { return weight_of(scores[i], totals.largest); });
    for (const float weight : weights.values) sum += weight;
    store(params.weights + offset + key, weights);
  }
  totals.sum += sum_lanes(sum);
  if (lane_index() == 0) mixer.partial_totals[rows.index(row)] = totals;

  float* sums = mixer.partial_sums + rows.index(row) * attention_dim + own;
  if (params.first_key > 0) store(sums, load(sums) * rescale);
}

}  // namespace deltatune::kernels
