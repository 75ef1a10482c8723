#pragma once

#include "runtime/engine/dispatcher.hpp"

namespace deltatune {

/// Adds a layer's feed-forward block, with its norm, to these rows of the residual.
void enqueue_feed_forward(const Dispatcher& ops, const LayerWeights& layer, int rows, std::byte* residual,
                          Scratch scratch);

}  // namespace deltatune
