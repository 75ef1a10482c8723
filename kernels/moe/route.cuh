// Top-k routing. A block takes a token: one warp picks its experts, and the other norms its row for them.
#pragma once

#include "kernels/gemm/rms_norm.cuh"
#include "kernels/moe/launch.hpp"

namespace deltatune::kernels {

/// The k largest logits, ties by index, weighted by the softmax of `scale` times those alone. A NaN ranks
/// last, so that any row, even one that only pads the pass, picks k different experts.
template <Routing routing>
DT_DEVICE void pick_experts(const float* logits, float scale, Pick* picks) {
  constexpr int per_lane = ceil_div(routing.experts, warp_size);
  constexpr float lowest = -3.4028235e38F;
  const float taken = float_from_bits(0xff800000U);  // Minus infinity.
  const int first = lane_index() * per_lane;
  float own[per_lane];
  DT_UNROLL
  for (int i = 0; i < per_lane; ++i)
    own[i] = first + i < routing.experts ? maximum(logits[first + i], lowest) : taken;

  Pick* found = shared_at<Pick>(0);
  float largest = taken;
  float total = 0;
  DT_LOOP
  for (int pick = 0; pick < routing.top_k; ++pick) {
    float best = own[0];
    int place = 0;
    DT_UNROLL
    for (int i = 1; i < per_lane; ++i) {
      if (own[i] > best) best = own[i], place = i;
    }
    const float logit = max_lanes(best);
    const bool wins = lowest_bit(vote(best == logit)) == lane_index();
    DT_UNROLL
    for (int i = 0; i < per_lane; ++i) own[i] = wins && i == place ? taken : own[i];

    largest = maximum(largest, logit);
    const float weight = exponential((logit - largest) * scale);
    total += weight;
    if (wins) found[pick] = {first + place, weight};
  }
  sync_warp();
  for (int pick = lane_index(); pick < routing.top_k; pick += warp_size)
    picks[pick] = {found[pick].expert, found[pick].weight / total};
}

template <Route config>
DT_DEVICE void run(const Route::Params& params) {
  constexpr Routing routing = config.routing;
  constexpr int stride = warp_size * vector_size;
  const i64 token = block_x();
  const Residual* row = static_cast<const Residual*>(params.residual) + token * config.hidden;
  const float* logits = params.logits + token * routing.logits();
  Pick* picks = params.picks + token * routing.picks();
  const int warp = warp_index();
  wait_for_previous_kernel();
  release_next_kernel();

  const float scale = inverse_rms_of_row<config.hidden>(row, params.norm.epsilon);
  if (warp == 0) return pick_experts<routing>(logits, scale, picks);

  const float gate = sigmoid(logits[routing.experts] * scale);
  Vector normed[ceil_div(config.hidden, stride)];
  const auto for_each_round = [](auto visit) {
    DT_UNROLL
    for (int round = 0; round * stride < config.hidden; ++round) {
      const int column = round * stride + lane_index() * vector_size;
      if (column < config.hidden) visit(round, column);
    }
  };
  // All loads come first, as the compiler cannot move one above a store that may alias it.
  for_each_round([&](int round, int column) {
    normed[round] = load(row + column) * load(params.norm.scale + column) * scale;
  });
  for_each_round(
      [&](int round, int column) { store(params.normed + token * config.hidden + column, normed[round]); });

  if constexpr (routing.with_shared != 0) {
    if (lane_index() == 0) picks[routing.top_k] = {routing.experts, gate};
  } else {
    Half* activated = params.shared_activated + token * params.shared_width;
    for (int column = lane_index() * vector_size; column < params.shared_width; column += stride)
      store(activated + column, load(activated + column) * gate);
  }
}

}  // namespace deltatune::kernels
