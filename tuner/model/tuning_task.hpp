#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tuner/model/model_session.hpp"

namespace deltatune {

/// What the profile, an operation's other buckets and earlier rounds have taught.
struct Hints {
  std::optional<Choice> incumbent;  ///< The profile's.
  std::vector<Choice> winners;
  std::set<std::string> hopeless_variants;
  std::set<Choice> barred;

  /// For a schedule: the plan that it is measured in, and the one that it is checked against.
  TunedChoices others, baseline;
};

struct Decision {
  std::optional<Entry> entry;     ///< None if every candidate was rejected.
  std::optional<Entry> fallback;  ///< The default's, where it is sound and a challenger beat it.
  std::vector<Entry> rivals;      ///< Other challengers, which may be faster in their layer. The best first.
  std::set<std::string> hopeless_variants;
};

using OnFault = std::function<void(const Choice&, Fault)>;

/// Has the contest judged. Faults are told as they show, since the budget may end it at any time.
/// After `hurry`, only the default, the hinted winners and one of each variant are still screened.
Decision decide(ModelSession& session, const TuningTask& tuning_task, const Hints& hints,
                Clock::time_point hurry, const OnFault& on_fault);

/// The default's time from a screening, if it is sound.
std::optional<double> time_default(ModelSession& session, const TuningTask& tuning_task);

}  // namespace deltatune
