// Copies each sequence's last row of the residual to a fixed place, since a CUDA graph does not know which
// row that is. A block takes a sequence.
#pragma once

#include "kernels/model/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <TakeLast config>
DT_DEVICE void run(const TakeLast::Params& params) {
  const SequenceInfo& info = params.infos[block_x()];
  const Residual* from =
      static_cast<const Residual*>(params.residual) + i64{info.first_row + info.tokens - 1} * config.width;
  Residual* to = static_cast<Residual*>(params.last_rows) + i64{block_x()} * config.width;
  wait_for_previous_kernel();
  release_next_kernel();
  for_each_vector<1, config.width, config.threads()>(
      [&](int, int column) { store(to + column, load(from + column)); });
}

}  // namespace deltatune::kernels
