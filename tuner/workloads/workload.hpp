#pragma once

#include <memory>

#include "runtime/device/device.hpp"
#include "runtime/ops/problem.hpp"
#include "tuner/measure/outcome.hpp"

namespace deltatune {

/// A stopwatch, and how many runs each of its samples is the mean of.
struct BatchStopwatch {
  Stopwatch sample;
  int runs = 1;
};

/// One operation at one size, with seeded inputs on the device and the answer computed once.
class Workload {
 public:
  virtual ~Workload() = default;

  /// One run into poisoned buffers. Its error is the relative L2 against the CPU reference, the worst of
  /// output and state. Both load the choice's kernels if need be.
  virtual Outcome check(const Choice& choice) = 0;

  /// Several may be alive at once, and none may outlive the workload. Weights are cold in L2.
  virtual Stopwatch stopwatch(const Choice& choice) = 0;
};

/// For any operation that is not a schedule.
std::unique_ptr<Workload> make_workload(Device& device, const Problem& problem);

}  // namespace deltatune
