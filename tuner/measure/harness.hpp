#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/support/errors.hpp"
#include "tuner/measure/compile_pool.hpp"
#include "tuner/measure/outcome.hpp"
#include "tuner/measure/timing.hpp"
#include "tuner/measure/trial.hpp"

namespace deltatune {

/// The benchmark of one subject, set up on the card.
class Experiment {
 public:
  virtual ~Experiment() = default;

  /// Checks a config's output. May throw Rejected for a fault that an Outcome cannot express.
  virtual Outcome check(const TrialConfig& trial_config) = 0;

  /// Several stopwatches may be alive at once, and none may outlive the experiment. The caller takes
  /// `samples_in_a_row` samples back to back, which may save set-up work.
  virtual Stopwatch stopwatch(const TrialConfig& trial_config, int samples_in_a_row) = 0;

  [[nodiscard]] virtual RaceLimits race_limits() const { return {}; }
};

/// What a client of the tuner implements in the worker process. Only it interprets subjects and configs.
class Harness {
 public:
  virtual ~Harness() = default;

  [[nodiscard]] virtual DeviceInfo info() const = 0;
  [[nodiscard]] virtual const Sensors& sensors() = 0;

  /// False once a fault has poisoned the context.
  [[nodiscard]] virtual bool is_usable() = 0;

  /// Answers a client-defined query about the card. The tuner only forwards the query and the reply.
  [[nodiscard]] virtual Description answer(const Description& /*question*/) { return "null"; }

  /// What must be compiled before the config can run.
  [[nodiscard]] virtual std::vector<Compilation> compilations(const Subject& subject,
                                                              const TrialConfig& trial_config) = 0;
  [[nodiscard]] virtual std::unique_ptr<Experiment> set_up(const Subject& subject) = 0;
};

/// Called once in each new worker process.
using OpenHarness = std::function<std::unique_ptr<Harness>(const Warn&)>;

}  // namespace deltatune
