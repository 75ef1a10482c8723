// Copies a round's projected rows from scratch to each sequence's log.
// Grid: tokens, DeltaNet layers, sequences.
#pragma once

#include "kernels/deltanet/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <SaveLog config>
DT_DEVICE void run(const SaveLog::Params& params) {
  constexpr int width = config.heads.projected_width();
  const SequenceInfo& info = params.infos[block_z()];
  const int token = block_x();
  const Half* from = params.projected + (i64{block_y()} * params.rows + info.first_row + token) * width;
  Half* to = params.logs[block_z()].rows + (i64{block_y()} * most_round_tokens + token) * width;
  wait_for_previous_kernel();
  release_next_kernel();
  if (token >= info.tokens) return;
  for_each_vector<1, width, config.threads()>(
      [&](int, int column) { store(to + column, load_packed(from + column)); });
}

}  // namespace deltatune::kernels
