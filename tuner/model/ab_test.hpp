#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tuner/model/tuning_state.hpp"

namespace deltatune {

/// Two engines with one plan differ by up to this much, from where their memory happens to lie.
constexpr double chance_margin = 0.005;

/// A plan against the defaults on the whole model, judged by the session's objective.
struct AbTest {
  Report report;

  /// The plan's cost over the defaults'. The report must have passed.
  [[nodiscard]] PairedTimes result() const {
    return compare_rounds(report.costs().at(1), report.costs().at(0));
  }

  /// What it would have shown of a plan that is the defaults.
  [[nodiscard]] AbTest between_defaults() const;

  /// Such as "-1.2%", or the fault.
  [[nodiscard]] std::string summary() const;
};

/// Such as "-1.2% ± 0.3".
std::string summary_of(const PairedTimes& matchup);

struct Venue {
  PassSize size;
  bool sustained = false;
  bool unfused = false;  ///< Both plans run without fusions, which would hide the operations within them.
};

/// With `parts` for each fusion that a pass of this size could meet.
TunedChoices without_fusions(TunedChoices choices, const PassSize& size);

/// Races the ledger's `plan()` against the defaults. While it fails, the choice at fault is withdrawn from
/// the ledger, so the duel that is returned has passed. If the defaults fail too, it warns and gives nothing.
std::optional<AbTest> hold_duel(ModelSession& session, TuningState& tuning_state, const Venue& venue,
                                const std::function<TunedChoices()>& plan);

}  // namespace deltatune
