#pragma once

#include <cstdint>

namespace deltatune {

/// Where a model's experts are, counted over all layers. All zero for a dense model, and on the CPU.
struct ExpertStatistics {
  int experts = 0;
  int on_card = 0;  ///< If fewer, all are in host memory, and this is the size of the card's cache of them.

  /// Since loading: how often a layer found a routed expert in that cache, and how often it had to copy one.
  std::uint64_t hits = 0, misses = 0;
};

}  // namespace deltatune
