#pragma once

#include "runtime/engine/dispatcher.hpp"

namespace deltatune {

/// Adds a layer's feed-forward block, with its norm, to these rows of the residual. `prefetched` is as
/// ExpertPrefetch::advance says.
void enqueue_feed_forward(const Dispatcher& ops, const LayerWeights& layer, int rows, std::byte* residual,
                          Scratch scratch, bool prefetched = false);

}  // namespace deltatune
