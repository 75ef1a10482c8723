#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/backend/draft.hpp"

namespace deltatune {

/// The rounds that a model may run, and what they cost. By default there are none.
class DraftPolicy {
 public:
  DraftPolicy() = default;
  explicit DraftPolicy(std::vector<RoundCost> costs);

  /// Those for the next count of sequences that has any.
  [[nodiscard]] std::span<const RoundCost> rounds_for(int sequences) const;

  /// Whether one sequence would gain from the MTP block at the usual acceptance.
  [[nodiscard]] bool gains_from_mtp() const;

  [[nodiscard]] DraftPolicy without_mtp() const;

  [[nodiscard]] bool uses(DrafterKind drafter) const;

 private:
  std::vector<RoundCost> costs_;  ///< Sorted by kind.
};

/// The load option `draft`.
struct DraftOption {
  /// Of "auto", "off", "mtp:N" or "lookup:N". Empty is "auto".
  static DraftOption parse(std::string_view text);

  /// The policy, unless it is "auto", which needs costs.
  [[nodiscard]] DraftPolicy fixed_policy() const;

  bool is_auto = false;
  std::optional<RoundKind> fixed;
};

/// How many plain steps the round must replace to be worth running.
double break_even_tokens(const RoundCost& cost);

}  // namespace deltatune
