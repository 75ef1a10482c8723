// Starts the residual from each token's row of the table, and from zero in the rows that only pad the launch.
// A block takes a row.
#pragma once

#include "kernels/model/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <Embed config>
DT_DEVICE void run(const Embed::Params& params) {
  const i64 row = block_x();
  const bool padding = row >= params.step->tokens;
  const Half* from = params.table + (padding ? 0 : i64{params.ids[row]} * config.width);
  wait_for_previous_kernel();
  release_next_kernel();
  for_each_vector<1, config.width, config.threads()>([&](int, int column) {
    store(static_cast<Residual*>(params.residual) + row * config.width + column,
          padding ? Vector{} : load(from + column));
  });
}

}  // namespace deltatune::kernels
