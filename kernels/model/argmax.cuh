// Ends a pass: gives each sequence its logits and final hidden state, and finds the argmax or reports a logit
// that is not finite. The maximum is taken over integers, so the result does not depend on the order of the
// blocks.
// Grid: blocks of logits, sequences.
#pragma once

#include "kernels/gemm/rms_norm.cuh"
#include "kernels/model/launch.hpp"
#include "kernels/model/rank.cuh"

namespace deltatune::kernels {

/// Each warp computes the norm's scale for itself, which is faster than a block reduction.
template <Argmax config>
DT_DEVICE void keep_hidden(const Argmax::Params& params, float* hidden) {
  const Residual* row = static_cast<const Residual*>(params.last_rows) + i64{block_y()} * config.width;
  const float scale = inverse_rms_of_row<config.width>(row, params.norm.epsilon);
  for_each_vector<1, config.width, config.threads()>([&](int, int column) {
    store(hidden + column, load(row + column) * scale * load(params.norm.scale + column));
  });
}

template <Argmax config>
DT_DEVICE void run(const Argmax::Params& params) {
  auto* best_in_block = shared_at<u64>(0);
  if (thread_index() == 0) *best_in_block = 0;
  sync_block();
  const SequenceInfo& info = params.infos[block_y()];
  float* const kept = info.logits;
  const bool pads = info.tokens == 0;
  wait_for_previous_kernel();
  release_next_kernel();
  if (pads) return;

  const auto id_of = [](int i) {
    return (block_x() * Argmax::logits_per_thread + i) * config.threads() + thread_index();
  };
  float logits[Argmax::logits_per_thread];
  DT_UNROLL
  for (int i = 0; i < Argmax::logits_per_thread; ++i)
    logits[i] =
        id_of(i) < params.vocabulary ? params.logits[i64{block_y()} * params.row_stride + id_of(i)] : 0;

  u64 best = 0;
  DT_UNROLL
  for (int i = 0; i < Argmax::logits_per_thread; ++i) {
    const int id = id_of(i);
    // Sampling follows before the host sees the ArgmaxResult, and needs finite logits.
    if (id < params.vocabulary) kept[id] = is_finite(logits[i]) ? logits[i] : 0;
    const u64 rank = !is_finite(logits[i]) ? ArgmaxResult::not_finite
                     : id < params.tokens  ? rank_of(logits[i], id)
                                           : 0;
    best = rank > best ? rank : best;
  }
  // Only lanes that hold their warp's best logit contend for the atomic.
  const auto coarse = static_cast<float>(static_cast<u32>(best >> 32));
  if (coarse == max_lanes(coarse)) atomic_max(best_in_block, best);
  sync_block();
  if (thread_index() == 0) atomic_max(&params.results[block_y()].bits, *best_in_block);

  if (block_x() == 0) keep_hidden<config>(params, info.hidden);
}

}  // namespace deltatune::kernels
