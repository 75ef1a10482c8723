#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device/sensors.hpp"
#include "tuner/measure/statistics.hpp"

namespace deltatune {

/// A client's own words for a thing, as JSON. The tuner only passes it on, compares it and hashes it.
using Description = std::string;

/// What is measured.
struct Subject {
  Description description;

  /// A whole program, not one operation: it compiles for itself, takes long, and is checked in a race too.
  bool end_to_end = false;

  bool operator==(const Subject&) const = default;
};

/// What a subject runs with.
using TrialConfig = Description;

/// What a later trial is likely to need.
struct Lookahead {
  Subject subject;
  TrialConfig trial_config;
};

/// One piece of work for the worker.
struct Trial {
  enum class Task {
    screen,   ///< Check one entrant, then time it.
    race,     ///< Time several, interleaved. End to end, check them first.
    repeat,   ///< See that one gives the same bits every time.
    sustain,  ///< A race in blocks, at settled clocks.
    meter,    ///< The same, with the energy that each takes.
  };

  Task task{};
  Subject subject;
  std::vector<TrialConfig> trial_configs;
  double best_ms = 0;  ///< Lets a screening give up on a clear loser. 0: there is no best yet.
  int samples = 0;     ///< Makes a screening take exactly so many.
};

enum class Fault {
  none,
  not_compiled,
  refused,
  wrong,
  not_finite,
  not_repeatable,
  crashed,
  timed_out,
  out_of_bounds
};

/// As profiles and journals spell it.
std::string_view name_of(Fault fault);

/// Ends a trial with a fault of the entrant that is running.
class Rejected : public std::runtime_error {
 public:
  Rejected(Fault reason, const std::string& detail) : std::runtime_error(detail), fault(reason) {}

  Fault fault;
};

/// A trial ends at its first fault.
struct Report {
  Fault fault = Fault::none;
  std::size_t culprit = 0;  ///< The entrant at fault.
  std::string detail;
  double error = 0;              ///< Of the last entrant that was checked.
  std::vector<Samples> samples;  ///< For each entrant that was timed.
  std::string disturbance;
  std::vector<Load> loads;           ///< For each entrant of a race, unless an earlier release held it.
  std::vector<Samples> millijoules;  ///< Beside the samples, if they were metered.

  /// What the entrants are judged by.
  [[nodiscard]] const std::vector<Samples>& costs() const {
    return millijoules.empty() ? samples : millijoules;
  }
  [[nodiscard]] Load load_of(std::size_t trial_config) const {
    return trial_config < loads.size() ? loads[trial_config] : Load();
  }
  [[nodiscard]] bool passed() const { return fault == Fault::none; }
};

/// What the worker is about to do, which sets its deadline and says whom to blame.
struct WorkerActivity {
  enum class Phase { set_up, compile, run };

  Phase stage = Phase::set_up;
  std::size_t trial_config = 0;
};

}  // namespace deltatune
