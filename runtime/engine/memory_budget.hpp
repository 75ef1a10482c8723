// Whether a model fits a card, and how long its slices (the chunks of chunked prefill) can be there.
#pragma once

#include "runtime/backend/backend.hpp"
#include "runtime/device/device.hpp"
#include "runtime/engine/weights.hpp"
#include "runtime/ops/plan.hpp"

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
  bool has_mtp_block = false;
};

/// The most scratch that the budget leaves room for. If even the least does not fit, the error gives the
/// sizes and what would fit.
std::size_t room_for_scratch(const Device& device, const MemoryBudget& budget);

/// Where the weights go if so many bytes are free.
///
/// A pass reads only its tokens' rows of an untied embedding, which costs little over the bus. So it gives
/// way wherever it would keep a sequence of the model's whole context, at 16 bits, from the card. Experts
/// cost far more there, and go only if they would leave less than `room_beside_experts`.
Placement placement_for(const ModelShape& shape, std::size_t available);

/// What experts leave free of a card, for sequences and the prefix cache. Their cache yields more on demand.
inline std::size_t room_beside_experts(std::size_t available) { return headroom + available / 16; }

/// Throws OutOfMemory unless the weights that would not be on the card fit the host's `available` bytes.
void require_host_room(const ModelShape& shape, Placement placement, std::size_t available);

/// With the shortest slices, and the weights as they are placed where so many bytes are free.
MemoryNeeds least_needs(const Plan& plan, std::size_t available);

/// The most tokens that one sequence could then hold, up to the model's positions.
int longest_sequence(const Plan& plan, std::size_t available);

/// How a model would use a card, in bytes.
struct MemoryPlan {
  MemoryNeeds least;
  std::size_t host_weights = 0;
  std::size_t full_scratch = 0;  ///< For slices as long as the plan wants.
  std::size_t reserved = 0;      ///< All else that no sequence can have.
  int longest_context = 0;
  ExpertStatistics experts;  ///< While sequences are short.
};

/// Needs no card. Of its `total` bytes, the Device itself takes `overhead`.
MemoryPlan plan_memory(const Plan& plan, std::size_t total, std::size_t overhead);

}  // namespace deltatune
