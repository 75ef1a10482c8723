#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tuner/model/tuning_state.hpp"

namespace deltatune {

/// Two engines with one plan differ in time by up to this share, from memory placement alone.
constexpr double chance_margin = 0.005;

/// An A/B test of a plan against the defaults on the whole model, by the session's objective.
struct AbTest {
  Report report;

  /// The plan's cost over the defaults'. The report must have passed.
  [[nodiscard]] PairedTimes result() const {
    return compare_rounds(report.costs().at(1), report.costs().at(0));
  }

  /// The result for a plan equal to the defaults: both sides get the baseline's measurements.
  [[nodiscard]] AbTest between_defaults() const;

  /// Such as "-1.2%", or the fault.
  [[nodiscard]] std::string summary() const;
};

/// Such as "-1.2% ± 0.3".
std::string summary_of(const PairedTimes& matchup);

struct AbTestSetup {
  PassSize size;
  bool sustained = false;
  bool unfused = false;  ///< Both plans run without fusions, which would hide the operations within them.
};

/// Sets each fusion that a pass of this size could use to its unfused variant, `parts`.
TunedChoices without_fusions(TunedChoices choices, const PassSize& size, Precision precision);

/// A/B tests `plan()` against the defaults. While it fails, the choice at fault is withdrawn from the tuning
/// state, so a test that is returned has passed. If the defaults fail too, it warns and returns nothing.
std::optional<AbTest> run_ab_test(ModelSession& session, TuningState& tuning_state, const AbTestSetup& venue,
                                  const std::function<TunedChoices()>& plan);

}  // namespace deltatune
