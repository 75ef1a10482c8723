#include "runtime/engine/memory_budget.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/device/host_memory.hpp"
#include "runtime/engine/page_tables.hpp"
#include "runtime/engine/workspace.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

double in_gib(std::size_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

/// What is left for one sequence's tokens.
std::size_t room_for_tokens(const MemoryNeeds& needs, std::size_t available) {
  return available - std::min(available, needs.weights + needs.scratch + needs.per_sequence + headroom);
}

int tokens_that_fit(const ModelShape& shape, const MemoryNeeds& needs, std::size_t available) {
  const std::size_t tokens = room_for_tokens(needs, available) / std::max<std::size_t>(needs.per_token, 1);
  return static_cast<int>(std::min<std::size_t>(tokens, shape.max_positions));
}

MemoryNeeds needs_for_slices(const Plan& plan, std::size_t weights, int slice) {
  return Workspace::needs(plan, weights, slice, dry_run_passes(plan, slice).scratch_bytes);
}

/// `spare` is what a cache may take beyond its fewest slots.
ExpertStatistics planned_experts(const ModelShape& shape, Placement placement, std::size_t spare) {
  if (shape.experts == 0) return {};
  const ExpertSizes sizes(shape);
  return {sizes.count, placement.experts_on_host
                           ? sizes.slots_in(spare + sizes.fewest_slots * sizes.slot_bytes)
                           : sizes.count};
}

std::string what_would_fit(const MemoryBudget& budget, std::size_t sequence, std::size_t available) {
  const MemoryNeeds& needs = budget.needs;
  if (const std::size_t room = room_for_tokens(needs, available);
      needs.per_token > 0 && room >= needs.per_token) {
    std::string text = fmt::format("a sequence of up to {} tokens would fit", room / needs.per_token);
    if (budget.per_token_at_8_bits < needs.per_token)
      text += fmt::format(", or {} with the setting kv_bits=8", room / budget.per_token_at_8_bits);
    return budget.has_mtp_block ? text + ", and more with draft=off, which leaves the MTP block out" : text;
  }
  const std::size_t rest = needs.scratch + sequence + headroom;
  if (available <= rest) return "no weights would fit beside the rest; free some of the card";
  return fmt::format("weights of up to {:.2f} GiB would fit; use a smaller quantisation or model",
                     std::floor(100 * in_gib(available - rest)) / 100);
}

}  // namespace

std::size_t room_for_scratch(const Device& device, const MemoryBudget& budget) {
  const MemoryNeeds& needs = budget.needs;
  const std::size_t sequence = needs.per_sequence + needs.per_token * budget.capacity;
  const std::size_t available = device.free_memory() + budget.reusable;
  const std::size_t others = needs.weights + sequence + headroom;
  if (available >= others + needs.scratch) return available - others;
  throw OutOfMemory(fmt::format(
      "not enough GPU memory: the weights take {:.2f} GiB, the scratch at least {:.2f} GiB and a sequence of "
      "{} tokens {:.2f} GiB, and {} has {:.2f} of its {:.2f} GiB for them; {}",
      in_gib(needs.weights), in_gib(needs.scratch + headroom), budget.capacity, in_gib(sequence),
      device.info().name, in_gib(available), in_gib(device.info().total_memory),
      what_would_fit(budget, sequence, available)));
}

Placement placement_for(const ModelShape& shape, std::size_t available) {
  const CacheLayout layout(shape, DataType::bf16, kernels::page_tokens);
  const MemoryNeeds needs{.weights = stand_in_weights(shape).bytes,
                          .per_sequence = layout.bytes_per_sequence()};
  Placement placement{.embedding_on_host =
                          !shape.tied_head &&
                          room_for_tokens(needs, available) <= shape.max_positions * layout.token_bytes()};
  placement.experts_on_host =
      shape.experts > 0 &&
      stand_in_weights(shape, placement).bytes + needs.per_sequence + room_beside_experts(available) >
          available;
  return placement;
}

void require_host_room(const ModelShape& shape, Placement placement, std::size_t available) {
  const DeviceWeights sizes = stand_in_weights(shape, placement);
  if (sizes.host_bytes <= available) return;
  throw OutOfMemory(
      fmt::format("not enough host memory: the weights that do not fit the card take {:.2f} GiB, and {:.2f} "
                  "GiB are available; free some, or use a smaller quantisation or model",
                  in_gib(sizes.host_bytes), in_gib(available)));
}

MemoryNeeds least_needs(const Plan& plan, std::size_t available) {
  const ModelShape& shape = plan.shape();
  return needs_for_slices(plan, stand_in_weights(shape, placement_for(shape, available)).bytes,
                          shortest_slice);
}

int longest_sequence(const Plan& plan, std::size_t available) {
  return tokens_that_fit(plan.shape(), least_needs(plan, available), available);
}

MemoryPlan plan_memory(const Plan& plan, std::size_t total, std::size_t overhead) {
  const std::size_t available = total - std::min(total, overhead);
  const MemoryNeeds least = least_needs(plan, available);
  HostMemory nothing(0);
  const std::size_t slack = CachePool(nothing, device_layout(plan), total, headroom).slack();
  const Placement placement = placement_for(plan.shape(), available);
  const std::size_t full_scratch = needs_for_slices(plan, least.weights, plan.slice_tokens()).scratch;
  const std::size_t beside_cache = least.weights + full_scratch + room_beside_experts(total);
  return {.least = least,
          .host_weights = stand_in_weights(plan.shape(), placement).host_bytes,
          .full_scratch = full_scratch,
          .reserved = overhead + headroom + slack,
          .longest_context = tokens_that_fit(plan.shape(), least, available - std::min(available, slack)),
          .experts = planned_experts(plan.shape(), placement, available - std::min(available, beside_cache))};
}

}  // namespace deltatune
