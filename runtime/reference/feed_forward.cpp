#include "runtime/reference/feed_forward.hpp"

namespace deltatune::reference {

Rows feed_forward(const LayerTensors& layer, const Rows& input) {
  const Rows gate = project(input, layer.gate);
  Rows up = project(input, layer.up);
  for (std::size_t i = 0; i < up.values.size(); ++i) up.values[i] *= silu(gate.values[i]);
  return project(up, layer.down);
}

}  // namespace deltatune::reference
