#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/measure/lab.hpp"
#include "tuner/measure/statistics.hpp"

namespace deltatune {

/// One piece of work for the worker.
struct Trial {
  enum class Task {
    screen,  ///< Check one entrant, then time it.
    race,    ///< Time several, interleaved. On the whole model, check them first.
    repeat,  ///< See that one gives the same bits every time.
  };

  Task task{};
  Subject subject;
  std::vector<TunedChoices> entrants;
  double best_ms = 0;  ///< Lets a screening give up on a clear loser. 0: there is no best yet.
};

enum class Fault { none, not_compiled, refused, wrong, not_finite, not_repeatable, crashed, timed_out };

/// As profiles and journals spell it.
std::string_view name_of(Fault fault);

/// A trial ends at its first fault.
struct Report {
  Fault fault = Fault::none;
  std::size_t culprit = 0;  ///< The entrant at fault.
  std::string detail;
  double error = 0;              ///< Of the last entrant that was checked.
  std::vector<Samples> samples;  ///< For each entrant that was timed.
  std::string disturbance;

  [[nodiscard]] bool passed() const { return fault == Fault::none; }
};

/// What the worker is about to do, which sets its deadline and says whom to blame.
struct Step {
  enum class Stage { set_up, compile, run };

  Stage stage = Stage::set_up;
  std::size_t entrant = 0;
};

}  // namespace deltatune
