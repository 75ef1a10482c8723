// The sum of a sequence's rows of the residual after the final norm. A block takes a sequence, a batch of
// tokens at a time: warps find the rows' scales, and then threads add up columns.
#pragma once

#include "kernels/gemm/rms_norm.cuh"
#include "kernels/model/launch.hpp"

namespace deltatune::kernels {

template <SumHidden config>
DT_DEVICE void run(const SumHidden::Params& params) {
  auto* scales = shared_at<float>(0);
  const SequenceInfo& info = params.infos[block_x()];
  const int tokens = info.tokens;
  const Residual* rows = static_cast<const Residual*>(params.residual) + i64{info.first_row} * config.width;
  float* sums = params.sums + i64{block_x()} * config.width;
  wait_for_previous_kernel();
  release_next_kernel();

  for (int first = 0; first < tokens; first += SumHidden::batch) {
    const int count = smaller(SumHidden::batch, tokens - first);
    const auto row = [&](int token) { return rows + i64{first + token} * config.width; };
    for (int token = warp_index(); token < count; token += config.threads() / warp_size) {
      const float scale = inverse_rms_of_row<config.width>(row(token), params.norm.epsilon);
      if (lane_index() == 0) scales[token] = scale;
    }
    sync_block();
    for_each_vector<1, config.width, config.threads()>([&](int, int column) {
      Vector sum{};
      for (int token = 0; token < count; ++token) sum = sum + load(row(token) + column) * scales[token];
      store(sums + column,
            (first > 0 ? load(sums + column) : Vector{}) + sum * load(params.norm.scale + column));
    });
    sync_block();
  }
}

}  // namespace deltatune::kernels
