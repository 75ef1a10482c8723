// Ends a pass: finds the best token or reports a logit that is not finite, and keeps the final hidden state.
// The maximum of integers does not depend on their order, so neither does the answer on the launch.
#pragma once

#include "kernels/model/launch.hpp"
#include "kernels/projection/rms_norm.cuh"

namespace deltatune::kernels {

DT_DEVICE u64 rank_of(float logit, int id) {
  const u32 bits = bits_of(logit + 0.0F);  // -0 becomes 0
  const u32 ordered = (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
  return u64{ordered} << 32 | ~static_cast<u32>(id);
}

template <Conclude config>
DT_DEVICE void run(const Conclude::Params& params) {
  auto* best_in_block = shared_at<u64>(0);
  if (thread_index() == 0) *best_in_block = 0;
  sync_block();
  const Step& step = *params.step;
  wait_for_previous_kernel();
  release_next_kernel();

  u64 best = 0;
  DT_UNROLL
  for (int i = 0; i < Conclude::logits_per_thread; ++i) {
    const int id = (block_x() * Conclude::logits_per_thread + i) * config.threads() + thread_index();
    const float logit = id < params.logits ? step.logits[id] : 0;
    const u64 rank = !is_finite(logit) ? Verdict::not_finite : id < params.tokens ? rank_of(logit, id) : 0;
    best = rank > best ? rank : best;
  }
  // Only lanes that hold their warp's best logit queue up at the atomic.
  const auto coarse = static_cast<float>(static_cast<u32>(best >> 32));
  if (coarse == max_lanes(coarse)) atomic_max(best_in_block, best);
  sync_block();
  if (thread_index() == 0) atomic_max(&params.verdict->bits, *best_in_block);

  if (block_x() == 0 && warp_index() == 1) {
    norm_row<config.width>(static_cast<const Residual*>(params.last_row), params.norm,
                           [&](int column, const Vector& x) { store(step.hidden + column, x); });
  }
}

}  // namespace deltatune::kernels
