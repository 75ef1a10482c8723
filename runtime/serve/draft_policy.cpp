#include "runtime/serve/draft_policy.hpp"

#include <algorithm>
#include <limits>

#include "runtime/serve/drafter.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

/// A smaller gain is within the error of the acceptance.
constexpr double least_gain = 1.05;

int sequences_of(const RoundCost& cost) { return cost.kind.sequences; }

}  // namespace

double break_even_tokens(const RoundCost& cost) { return least_gain * cost.ms / cost.step_ms; }

DraftOption DraftOption::parse(std::string_view text) {
  const std::string typed = lower_case(text);
  if (typed.empty() || typed == "auto") return {.is_auto = true};
  if (typed == "off") return {};
  for (const DrafterKind drafter : all_drafters) {
    for (int depth = 1; depth <= most_drafts; ++depth) {
      if (typed == fmt::format("{}:{}", name_of(drafter), depth))
        return {.fixed = RoundKind{std::numeric_limits<int>::max(), drafter, depth}};
    }
  }
  throw bad_input("draft is {}; give auto, off, mtp:N or lookup:N, with N from 1 to {}", excerpt(text),
                  most_drafts);
}

/// A round that is thought to cost nothing runs whenever there are drafts.
DraftPolicy DraftOption::fixed_policy() const {
  if (!fixed) return {};
  return DraftPolicy({{.kind = *fixed, .ms = std::numeric_limits<float>::min(), .step_ms = 1}});
}

DraftPolicy::DraftPolicy(std::vector<RoundCost> costs) : costs_(std::move(costs)) {
  std::ranges::sort(costs_, {}, &RoundCost::kind);
}

std::span<const RoundCost> DraftPolicy::rounds_for(int sequences) const {
  const auto next = std::ranges::lower_bound(costs_, sequences, {}, sequences_of);
  if (next == costs_.end()) return {};
  return {next, std::ranges::upper_bound(costs_, next->kind.sequences, {}, sequences_of)};
}

bool DraftPolicy::gains_from_mtp() const {
  return std::ranges::any_of(rounds_for(1), [](const RoundCost& cost) {
    return cost.kind.drafter == DrafterKind::mtp &&
           MtpDrafter().expected_tokens(cost.kind.depth) > break_even_tokens(cost);
  });
}

DraftPolicy DraftPolicy::without_mtp() const {
  DraftPolicy rest = *this;
  std::erase_if(rest.costs_, [](const RoundCost& cost) { return cost.kind.drafter == DrafterKind::mtp; });
  return rest;
}

bool DraftPolicy::uses(DrafterKind drafter) const {
  return std::ranges::any_of(costs_, [&](const RoundCost& cost) { return cost.kind.drafter == drafter; });
}

}  // namespace deltatune
