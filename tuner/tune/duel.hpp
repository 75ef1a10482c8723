#pragma once

#include <optional>
#include <string>

#include "tuner/tune/model_session.hpp"

namespace deltatune {

/// Two engines with one plan differ by up to this much, from where their memory happens to lie.
constexpr double chance_margin = 0.005;

/// Two plans on the whole model, judged by the session's objective.
struct Duel {
  Report report;

  /// The challenger's cost over the holder's. The report must have passed.
  [[nodiscard]] Matchup result() const { return compare_rounds(report.costs().at(1), report.costs().at(0)); }

  /// Such as "-1.2%", or the challenger's fault.
  [[nodiscard]] std::string summary() const;
};

struct Venue {
  PassSize size;
  bool sustained = false;
  int more_context = 0;  ///< Than the size's, which the journal files the duel under.
};

/// Warns and gives nothing if the holder is at fault.
std::optional<Duel> hold_duel(ModelSession& session, const Venue& venue, const TunedChoices& holder,
                              const TunedChoices& challenger);

}  // namespace deltatune
