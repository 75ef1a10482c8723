// log softmax(logits)[target] for each row. A block takes a row.
#pragma once

#include "kernels/model/launch.hpp"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

/// For a block of 32 warps. `reduce` works across one warp.
template <class Reduce>
DT_DEVICE float reduce_block(float value, Reduce reduce) {
  auto* per_warp = shared_at<float>(0);
  const int warp = warp_index();
  value = reduce(value);
  if (lane_index() == 0) per_warp[warp] = value;
  sync_block();
  value = per_warp[lane_index()];
  sync_block();
  return reduce(value);
}

template <Score config>
DT_DEVICE void run(const Score::Params& params) {
  const float* logits = params.logits + i64{block_x()} * params.row_stride;
  wait_for_previous_kernel();
  release_next_kernel();

  float largest = logits[0];
  for (int id = thread_index(); id < config.vocabulary; id += config.threads())
    largest = maximum(largest, logits[id]);
  largest = reduce_block(largest, [](float x) { return max_lanes(x); });
  float sum = 0;
  for (int id = thread_index(); id < config.vocabulary; id += config.threads())
    sum += fast_exp2((logits[id] - largest) * log2_e);
  sum = reduce_block(sum, [](float x) { return sum_lanes(x); });
  if (thread_index() == 0)
    params.log_probabilities[block_x()] = logits[params.targets[block_x()]] - largest - log_one_plus(sum - 1);
}

}  // namespace deltatune::kernels
