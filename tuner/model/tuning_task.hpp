#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tuner/model/model_session.hpp"

namespace deltatune {

/// What a search takes from the profile, the operation's other buckets and earlier rounds.
struct Hints {
  std::optional<Choice> incumbent;  ///< The choice stored in the profile.
  std::vector<Choice> winners;
  std::set<std::string> hopeless_variants;
  std::set<Choice> barred;

  /// For a schedule: the plan that it is measured in, and the one that it is checked against.
  TunedChoices others, baseline;
};

struct Decision {
  std::optional<Entry> entry;     ///< None if every candidate was rejected.
  std::optional<Entry> fallback;  ///< The default's entry, if it passed and another candidate won.
  std::vector<Entry> rivals;      ///< Other candidates that may win in their layer. The best first.
  std::set<std::string> hopeless_variants;
};

using OnFault = std::function<void(const Choice&, Fault)>;

/// Runs the tuning task. Faults are reported as they occur, since the budget may run out at any time. After
/// `hurry`, only the default, the hinted winners and one of each variant are still screened.
Decision decide(ModelSession& session, const TuningTask& tuning_task, const Hints& hints,
                Clock::time_point hurry, const OnFault& on_fault);

/// The default's screening time, if it passes its check.
std::optional<double> time_default(ModelSession& session, const TuningTask& tuning_task);

}  // namespace deltatune
