// Copies the last token's row of the residual to a fixed place, since a graph does not know which row that
// is.
#pragma once

#include "kernels/model/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <TakeLast config>
DT_DEVICE void run(const TakeLast::Params& params) {
  const Residual* from =
      static_cast<const Residual*>(params.residual) + i64{params.step->tokens - 1} * config.width;
  wait_for_previous_kernel();
  release_next_kernel();
  for_each_vector<1, config.width, config.threads()>(
      [&](int, int column) { store(static_cast<Residual*>(params.last_row) + column, load(from + column)); });
}

}  // namespace deltatune::kernels
