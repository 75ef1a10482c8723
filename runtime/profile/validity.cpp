#include "runtime/profile/validity.hpp"

#include <algorithm>

#include "runtime/ops/catalog.hpp"

namespace deltatune {

Validity validity_of(const Entry& entry, const Problem& problem) {
  if (const auto objection = objection_to(problem, entry.choice)) {
    if (entry.release.empty() || entry.release == this_release()) {
      return {Validity::State::invalid, *objection};
    }
    return {Validity::State::stale, fmt::format("it dates from release {}: {}", entry.release, *objection)};
  }
  if (!entry.source_hash.empty() && entry.source_hash != source_hash(problem, entry.choice)) {
    return {Validity::State::stale, "its kernels have changed since it was measured"};
  }
  return {};
}

std::optional<Target> target_of(const Card& card) {
  if (std::ranges::count(known_generations, card.target_sm) == 0) return std::nullopt;
  Target target = target_for(card.target_sm);
  if (card.multiprocessors > 0) target.multiprocessors = card.multiprocessors;
  return target;
}

}  // namespace deltatune
