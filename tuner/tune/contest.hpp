#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tuner/tune/model_session.hpp"

namespace deltatune {

/// What an operation's other buckets and earlier rounds have taught.
struct Hints {
  std::vector<Choice> winners;
  std::set<std::string> hopeless_variants;
  std::set<Choice> barred;
};

struct Ruling {
  std::optional<Entry> entry;       ///< None if every candidate was rejected.
  std::optional<Entry> fallback;    ///< The default's, where it is sound and a challenger beat it.
  std::vector<Entry> near_winners;  ///< Other challengers that the whole model may prefer, the best first.
  std::set<std::string> hopeless_variants;
  std::set<Choice> timed_out, racy;
};

/// Has the contest judged.
/// After `hurry`, only the default, the hinted winners and one of each variant are still screened.
/// A schedule is measured with `others` for the other keys.
Ruling decide(ModelSession& session, const Contest& contest, const Hints& hints, const TunedChoices& others,
              Clock::time_point hurry);

/// The default's time from a screening, if it is sound.
std::optional<double> time_default(ModelSession& session, const Contest& contest);

}  // namespace deltatune
