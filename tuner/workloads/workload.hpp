#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "runtime/device/device.hpp"
#include "runtime/ops/problem.hpp"

namespace deltatune {

/// What one run into poisoned buffers gave.
struct Outcome {
  double error = 0;  ///< Relative L2 against the CPU reference, the worst of output and state. NaN if any
                     ///< value is not finite or was not written.
  double tolerance = 0;
  std::uint64_t digest = 0;  ///< Of every bit written; equal between runs of a repeatable choice.

  [[nodiscard]] bool correct() const { return error <= tolerance; }
};

/// Takes one sample each time it is called: milliseconds for one run of the operation.
using Stopwatch = std::function<double()>;

/// A stopwatch, and how many runs each of its samples is the mean of.
struct BatchStopwatch {
  Stopwatch sample;
  int runs = 1;
};

/// One operation at one size, with seeded inputs on the device and the answer computed once.
class Workload {
 public:
  virtual ~Workload() = default;

  /// Both load the choice's kernels if need be.
  virtual Outcome check(const Choice& choice) = 0;

  /// Several may be alive at once, and none may outlive the workload. Weights are cold in L2.
  virtual Stopwatch stopwatch(const Choice& choice) = 0;
};

/// For any operation that is not a schedule.
std::unique_ptr<Workload> make_workload(Device& device, const Problem& problem);

}  // namespace deltatune
