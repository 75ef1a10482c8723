#include "runtime/engine/memory_budget.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/device/host_memory.hpp"
#include "runtime/engine/page_tables.hpp"
#include "runtime/engine/weights.hpp"
#include "runtime/engine/workspace.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

double in_gib(std::size_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

/// What is left for one sequence's tokens.
std::size_t room_for_tokens(const MemoryNeeds& needs, std::size_t available) {
  return available - std::min(available, needs.weights + needs.scratch + needs.per_sequence + headroom);
}

MemoryNeeds needs_for_slices(const Plan& plan, std::size_t weights, int slice) {
  return Workspace::needs(plan, weights, slice, dry_run_passes(plan, slice).scratch_bytes);
}

std::string what_would_fit(const MemoryBudget& budget, std::size_t sequence, std::size_t available) {
  const MemoryNeeds& needs = budget.needs;
  if (const std::size_t room = room_for_tokens(needs, available);
      needs.per_token > 0 && room >= needs.per_token) {
    std::string text = fmt::format("a sequence of up to {} tokens would fit", room / needs.per_token);
    if (budget.per_token_at_8_bits < needs.per_token)
      text += fmt::format(", or {} with the setting kv_bits=8", room / budget.per_token_at_8_bits);
    return text;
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

bool keeps_embedding_on_host(const ModelShape& shape, std::size_t available) {
  const CacheLayout layout(shape, DataType::bf16, kernels::page_tokens);
  const MemoryNeeds needs{.weights = stand_in_weights(shape).bytes,
                          .per_sequence = layout.bytes_per_sequence()};
  return !shape.tied_head && room_for_tokens(needs, available) <= shape.max_positions * layout.token_bytes();
}

MemoryNeeds least_needs(const Plan& plan, std::size_t available) {
  const ModelShape& shape = plan.shape();
  return needs_for_slices(plan, stand_in_weights(shape, keeps_embedding_on_host(shape, available)).bytes,
                          shortest_slice);
}

MemoryPlan plan_memory(const Plan& plan, std::size_t total, std::size_t overhead) {
  const std::size_t available = total - std::min(total, overhead);
  const MemoryNeeds least = least_needs(plan, available);
  HostMemory nothing(0);
  const std::size_t slack = CachePool(nothing, device_layout(plan), total, headroom).slack();
  const std::size_t room = room_for_tokens(least, available - std::min(available, slack));
  const std::size_t tokens = room / std::max<std::size_t>(least.per_token, 1);
  return {.least = least,
          .host_weights = stand_in_weights(plan.shape()).bytes - least.weights,
          .full_scratch = needs_for_slices(plan, least.weights, plan.slice_tokens()).scratch,
          .reserved = overhead + headroom + slack,
          .longest_context = static_cast<int>(std::min<std::size_t>(tokens, plan.shape().max_positions))};
}

}  // namespace deltatune
