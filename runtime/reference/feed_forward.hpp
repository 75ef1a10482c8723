#pragma once

#include "runtime/reference/maths.hpp"

namespace deltatune::reference {

/// Takes normalised rows, and gives what is added to the residual.
Rows feed_forward(const LayerTensors& layer, const Rows& input);

}  // namespace deltatune::reference
