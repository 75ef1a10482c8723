#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tuner/judge/session.hpp"
#include "tuner/search/space.hpp"

namespace deltatune {

/// All who compete on one subject, known by their places in the space. The default is number 0. Nothing is
/// asked about a candidate until the search comes to it.
struct Field {
  std::string label;
  Subject subject;
  Filing filing;
  Space space;
  std::vector<std::size_t> starts{0};  ///< Screened first.
  std::function<Entrant(std::size_t)> entrant;
  std::function<std::string(std::size_t)> describe;

  /// Those of one family share their code, and are given up together when far behind.
  std::function<std::string(std::size_t)> family = [](std::size_t) { return std::string(); };
  std::function<bool(std::size_t)> is_barred = [](std::size_t) { return false; };
};

/// A candidate's screening, with any fault that it showed then or later.
struct Evaluation {
  std::size_t candidate = 0;
  Samples samples;  ///< None if the screening failed.
  double error = 0;
  Fault fault = Fault::none;
  std::string detail;
};

struct Rules {
  std::size_t evaluations = 80;  ///< A field up to this size is swept whole, and a larger one is searched.
  int samples = 0;               ///< Of each screening. 0: until the time is steady or clearly loses.
  bool must_repeat = true;       ///< The winner must give the same bits every time.
  bool follow_search = false;    ///< Spare cores compile what the search is likely to ask for next.
  Clock::time_point hurry = Clock::time_point::max();  ///< After it, only the starts are still screened.
  std::function<void(const Evaluation&)> on_screened = [](const Evaluation&) {};
};

struct Winner {
  std::size_t candidate = 0;
  double ms = 0;
  std::optional<double> default_ms;  ///< None if the default was rejected.
  std::string decision;              ///< As profiles spell it.
};

struct Standings {
  std::optional<Winner> winner;         ///< None if every candidate was rejected.
  std::vector<Evaluation> evaluations;  ///< In the order of the search.
  std::set<std::string> hopeless_families;
  bool cut_short = false;

  /// The candidate must have been screened.
  [[nodiscard]] const Evaluation& of(std::size_t candidate) const;
};

/// Screens candidates, races the best of them against the default, and sees that the winner repeats.
Standings judge(Session& session, const Field& field, const Rules& rules);

/// The default's time from a screening, if it is sound.
std::optional<double> screen_default(Session& session, const Field& field);

}  // namespace deltatune
