// The logprob log softmax(logits)[target] of each row. A block takes a row.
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
  constexpr float lowest = -1e30F;
  const SequenceInfo* info = params.infos == nullptr ? nullptr : params.infos + block_x();
  const float* logits = info != nullptr ? info->logits : params.logits + i64{block_x()} * params.row_stride;
  const int target = params.targets[info != nullptr ? info->first_row : block_x()];
  wait_for_previous_kernel();
  release_next_kernel();

  // Online softmax: the sum is kept relative to the largest logit so far.
  constexpr int batch = 2;
  constexpr int stride = config.threads() * vector_size;
  float largest = lowest;
  float sum = 0;
  for (int first = thread_index() * vector_size; first < config.vocabulary; first += batch * stride) {
    Vector x[batch];
    const float before = largest;
    DT_UNROLL
    for (int part = 0; part < batch; ++part) {
      const int id = first + part * stride;
      const Vector loaded = load(logits + (id < config.vocabulary ? id : 0));
      x[part] = vector_of([&](int i) { return id + i < config.vocabulary ? loaded[i] : lowest; });
      for (const float logit : x[part].values) largest = maximum(largest, logit);
    }
    sum *= fast_exp2((before - largest) * log2_e);
    DT_UNROLL
    for (int i = 0; i < batch * vector_size; ++i)
      sum += fast_exp2((x[i / vector_size][i % vector_size] - largest) * log2_e);
  }
  const float top = reduce_block(largest, [](float x) { return max_lanes(x); });
  sum = reduce_block(sum * fast_exp2((largest - top) * log2_e), [](float x) { return sum_lanes(x); });
  if (thread_index() == 0) params.log_probabilities[block_x()] = logits[target] - top - log_one_plus(sum - 1);
}

}  // namespace deltatune::kernels
