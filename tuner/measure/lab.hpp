#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/ops/plan.hpp"
#include "runtime/support/errors.hpp"
#include "tuner/workloads/workload.hpp"

namespace deltatune {

struct Candidate {
  Choice choice;
  std::string source_hash;
};

/// What is measured: one operation, or a pass through the whole model at the key's size.
struct Subject {
  Key key;
  bool whole_model = false;

  static Subject pass(int tokens, int context) { return {{Operation::prefill, tokens, context}, true}; }
  static Subject of(const Key& key) {
    return is_schedule(key.operation) ? pass(key.tokens, key.context) : Subject{key};
  }

  bool operator==(const Subject&) const = default;
};

/// A subject, ready on the card. An entrant is what it runs with; an operation looks only at its own key.
class Experiment {
 public:
  virtual ~Experiment() = default;

  virtual Outcome check(const TunedChoices& entrant) = 0;

  /// Several may be alive at once, and none may outlive the experiment.
  virtual Stopwatch stopwatch(const TunedChoices& entrant) = 0;
};

/// All that the tuner asks of one card and one model. It lives in the worker process.
class Lab {
 public:
  virtual ~Lab() = default;

  [[nodiscard]] virtual DeviceInfo info() const = 0;
  [[nodiscard]] virtual std::string disturbance() const = 0;

  /// False once a fault has poisoned the context.
  [[nodiscard]] virtual bool is_usable() = 0;

  /// The default first.
  [[nodiscard]] virtual std::vector<Candidate> candidates(const Key& key) = 0;
  [[nodiscard]] virtual std::vector<KernelSpec> kernels(const Subject& subject,
                                                        const TunedChoices& entrant) const = 0;

  /// Safe on any thread, at any time.
  virtual void compile(const KernelSpec& kernel) = 0;
  [[nodiscard]] virtual std::unique_ptr<Experiment> set_up(const Subject& subject) = 0;
};

/// Called once in each new worker process.
using OpenLab = std::function<std::unique_ptr<Lab>(const Warn&)>;

}  // namespace deltatune
