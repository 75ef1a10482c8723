#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tuner/measure/trial.hpp"

namespace deltatune {

/// A candidate's screening, with any fault that it showed then or later.
struct Evaluation {
  std::size_t candidate = 0;
  Samples samples;  ///< None if the screening failed.
  double error = 0;
  Fault fault = Fault::none;
  std::string detail;
};

/// A finalist's result.
struct FinalistResult {
  std::size_t candidate = 0;
  double ms = 0;
  Load load;        ///< Where energy is the objective, the power is by the card's counter.
  double cost = 1;  ///< Its time or energy, over the best one's.
};

struct Winner {
  std::size_t candidate = 0;
  double ms = 0;
  std::optional<double> default_ms;  ///< None if the default was rejected.
  std::string decision;              ///< As profiles spell it.
  Load load, default_load;
};

struct Ranking {
  std::optional<Winner> winner;           ///< None if every candidate was rejected.
  std::vector<FinalistResult> finalists;  ///< The best first. The winner is one of them.
  std::optional<FinalistResult>
      runner_up;  ///< The best of the rest: from the screenings, if none was in the final.
  std::vector<Evaluation> evaluations;  ///< In the order of the search.
  std::set<std::string> hopeless_families;
  bool cut_short = false;

  /// The candidate must have been screened.
  [[nodiscard]] const Evaluation& of(std::size_t candidate) const {
    return *std::ranges::find(evaluations, candidate, &Evaluation::candidate);
  }
};

}  // namespace deltatune
