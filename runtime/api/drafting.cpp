#include "runtime/api/drafting.hpp"

#include "runtime/engine/memory_budget.hpp"
#include "runtime/engine/round_costs.hpp"

namespace deltatune {
namespace {

/// The share of the longest context that `auto` leaves to a model with the block.
constexpr double least_context_kept = 0.8;

bool block_fits(const Plan& plan, std::size_t free_memory) {
  if (placement_for(plan.shape(), free_memory).experts_on_host) return false;
  const int with_block = longest_sequence(plan, free_memory);
  return with_block > 0 &&
         (with_block == plan.shape().max_positions ||
          with_block >= least_context_kept * longest_sequence(plan.with_mtp({}), free_memory));
}

}  // namespace

DraftPolicy draft_policy(const DraftOption& option, const Plan& plan, std::vector<RoundCost> measured,
                         std::size_t free_memory) {
  if (!option.is_auto) return option.fixed_policy();
  // With experts in host memory, every draft copies its own over the bus, and rejected ones do so in vain.
  if (placement_for(plan.with_mtp({}).shape(), free_memory).experts_on_host) return {};
  const DraftPolicy policy(with_estimates(std::move(measured), plan));
  const bool uses_block = plan.shape().mtp && policy.gains_from_mtp() && block_fits(plan, free_memory);
  return uses_block ? policy : policy.without_mtp();
}

}  // namespace deltatune
