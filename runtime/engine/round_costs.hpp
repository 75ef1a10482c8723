#pragma once

#include "runtime/backend/draft.hpp"
#include "runtime/ops/plan.hpp"

namespace deltatune {

/// The rounds that `auto` chooses among, by rising count of sequences. More sequences than these leave a card
/// no idle arithmetic for drafts.
std::vector<RoundKind> tuned_rounds(bool has_mtp_block);

/// The measured costs, and estimates for any drafter that has none. Only their ratios mean anything.
std::vector<RoundCost> with_estimates(std::vector<RoundCost> measured, const Plan& plan);

}  // namespace deltatune
