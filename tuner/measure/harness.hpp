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

/// A subject, ready on the card.
class Experiment {
 public:
  virtual ~Experiment() = default;

  /// May throw Rejected, where it knows more than an outcome can say.
  virtual Outcome check(const TrialConfig& trial_config) = 0;

  /// Several may be alive at once, and none may outlive the experiment. The caller will read it
  /// `samples_in_a_row` times with nothing in between, which may come cheaper.
  virtual Stopwatch stopwatch(const TrialConfig& trial_config, int samples_in_a_row) = 0;

  [[nodiscard]] virtual RaceLimits race_limits() const { return {}; }
};

/// A client's side of the worker process: it alone knows what its subjects and entrants mean.
class Harness {
 public:
  virtual ~Harness() = default;

  [[nodiscard]] virtual DeviceInfo info() const = 0;
  [[nodiscard]] virtual const Sensors& sensors() = 0;

  /// False once a fault has poisoned the context.
  [[nodiscard]] virtual bool is_usable() = 0;

  /// Whatever else the client must learn from the card. The tuner only passes both on.
  [[nodiscard]] virtual Description answer(const Description& /*question*/) { return "null"; }

  /// What must be compiled before the entrant can run.
  [[nodiscard]] virtual std::vector<Compilation> compilations(const Subject& subject,
                                                              const TrialConfig& trial_config) = 0;
  [[nodiscard]] virtual std::unique_ptr<Experiment> set_up(const Subject& subject) = 0;
};

/// Called once in each new worker process.
using OpenHarness = std::function<std::unique_ptr<Harness>(const Warn&)>;

}  // namespace deltatune
