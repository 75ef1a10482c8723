#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tuner/judge/ranking.hpp"
#include "tuner/judge/session.hpp"
#include "tuner/search/space.hpp"

namespace deltatune {

/// The candidates for one subject, by index. The default is index 0. The callbacks are lazy: none is called
/// for a candidate until the search reaches it.
struct SearchSpace {
  std::string label;
  Subject subject;
  JournalKey journal_key;
  Space space;
  std::vector<std::size_t> starts{0};  ///< Screened first.
  std::function<TrialConfig(std::size_t)> trial_config;
  std::function<std::string(std::size_t)> describe;

  /// For the log and the HTML page: a JSON object of numbers and text.
  std::function<Description(std::size_t)> knobs = [](std::size_t) { return Description("{}"); };

  /// Candidates of one family share their code, and are pruned together when far slower than the best.
  std::function<std::string(std::size_t)> family = [](std::size_t) { return std::string(); };
  std::function<bool(std::size_t)> is_barred = [](std::size_t) { return false; };
};

struct Rules {
  std::size_t evaluations = 80;  ///< A space up to this size is swept whole; a larger one is searched.
  int samples = 0;               ///< Of each screening. 0: until the time is steady or clearly loses.
  bool must_repeat = true;       ///< The winner must be bitwise deterministic.
  bool sustained = false;        ///< Time the finalists under sustained load.
  bool follow_search = false;    ///< Spare cores compile what the search is likely to ask for next.
  Clock::time_point hurry = Clock::time_point::max();  ///< After it, only the starts are still screened.
  std::function<void(const Evaluation&)> on_screened = [](const Evaluation&) {};
  std::uint64_t seed = 0;  ///< Of the search.

  /// A last check, straight after a screening that passed. Any text rejects the candidate as wrong.
  std::function<std::string(std::size_t candidate)> objection;

  /// Ranks candidates in place of the session's objective, the least first.
  std::function<double(std::size_t candidate, double ms)> cost;
};

/// Tunes one search space: screens candidates, times the best against the default, and checks that the winner
/// is deterministic. Screening ranks by time, and the final by the session's objective. The session keeps the
/// record.
Ranking judge(Session& session, const SearchSpace& search_space, const Rules& rules);

/// The default's screening time, if it passes its check.
std::optional<double> screen_default(Session& session, const SearchSpace& search_space);

}  // namespace deltatune
