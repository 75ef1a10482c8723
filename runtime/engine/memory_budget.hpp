// Whether a model fits a card, and how long its slices (the chunks of chunked prefill) can be there.
#pragma once

#include "runtime/backend/backend.hpp"
#include "runtime/device/device.hpp"

namespace deltatune {

/// Slices are never cut shorter than this to make room.
constexpr int shortest_slice = 64;

/// For what the driver and cuBLAS allocate later: graphs, and kernels on their first use.
constexpr std::size_t headroom = 128 << 20;

/// The device memory needed for the model's weights, scratch, and one sequence.
struct MemoryBudget {
  MemoryNeeds needs;         ///< With the least scratch that will do.
  int capacity = 0;          ///< The sequence's capacity in tokens.
  std::size_t reusable = 0;  ///< What the model has allocated already.
  std::size_t per_token_at_8_bits = needs.per_token;
};

/// The most scratch that the budget leaves room for. If even the least does not fit, the error gives the
/// sizes and what would fit.
std::size_t room_for_scratch(const Device& device, const MemoryBudget& budget);

}  // namespace deltatune
