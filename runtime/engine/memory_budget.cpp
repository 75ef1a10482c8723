#include "runtime/engine/memory_budget.hpp"

#include <cmath>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

double in_gib(std::size_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

std::string what_would_fit(const MemoryBudget& budget, std::size_t sequence, std::size_t available) {
  const MemoryNeeds& needs = budget.needs;
  const std::size_t before_tokens = needs.weights + needs.scratch + needs.per_sequence + headroom;
  if (needs.per_token > 0 && available >= before_tokens + needs.per_token) {
    const std::size_t room = available - before_tokens;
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

}  // namespace deltatune
