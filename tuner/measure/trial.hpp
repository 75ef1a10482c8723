#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device/sensors.hpp"
#include "tuner/measure/statistics.hpp"

namespace deltatune {

/// Client-defined JSON. The tuner only forwards, compares and hashes it.
using Description = std::string;

/// What is measured.
struct Subject {
  Description description;

  /// A whole program, not one operation: it compiles its own kernels, is slow, and is checked in a race too.
  bool end_to_end = false;

  bool operator==(const Subject&) const = default;
};

/// The config that a subject runs with.
using TrialConfig = Description;

/// A config that a later trial is likely to need, to compile ahead of time.
struct Lookahead {
  Subject subject;
  TrialConfig trial_config;
};

/// One measurement request to the worker process.
struct Trial {
  enum class Task {
    screen,   ///< Check one config, then time it.
    race,     ///< Time several, interleaved. End to end, check them first.
    repeat,   ///< Check that one config is bitwise deterministic.
    sustain,  ///< A race under sustained load, at settled clocks.
    meter,    ///< As `sustain`, and measure energy too.
  };

  Task task{};
  Subject subject;
  std::vector<TrialConfig> trial_configs;
  double best_ms = 0;  ///< Lets a screening stop early on a slow config. 0: no best time yet.
  int samples = 0;     ///< If positive, a screening's exact sample count.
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

/// Ends a trial with a fault of the config that is running.
class Rejected : public std::runtime_error {
 public:
  Rejected(Fault reason, const std::string& detail) : std::runtime_error(detail), fault(reason) {}

  Fault fault;
};

/// The result of a trial, which ends at its first fault.
struct Report {
  Fault fault = Fault::none;
  std::size_t culprit = 0;  ///< The config at fault.
  std::string detail;
  double error = 0;              ///< Of the last config that was checked.
  std::vector<Samples> samples;  ///< For each config that was timed.
  std::string disturbance;
  std::vector<Load> loads;           ///< For each config of a race. Older journals lack it.
  std::vector<Samples> millijoules;  ///< Beside the samples, if they were metered.

  /// What the configs are ranked by: energy if metered, else time.
  [[nodiscard]] const std::vector<Samples>& costs() const {
    return millijoules.empty() ? samples : millijoules;
  }
  [[nodiscard]] Load load_of(std::size_t trial_config) const {
    return trial_config < loads.size() ? loads[trial_config] : Load();
  }
  [[nodiscard]] bool passed() const { return fault == Fault::none; }
};

/// What the worker is about to do. It sets the timeout, and says which config a crash is charged to.
struct WorkerActivity {
  enum class Phase { set_up, compile, run };

  Phase stage = Phase::set_up;
  std::size_t trial_config = 0;
};

}  // namespace deltatune
