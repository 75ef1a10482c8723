#pragma once

#include <cstdint>
#include <functional>

namespace deltatune {

/// The result of one correctness check.
struct Outcome {
  double error =
      0;  ///< The distance from the right answer. NaN if any value is not finite or was not written.
  double tolerance = 0;
  std::uint64_t digest = 0;  ///< Of every bit written; equal between runs of a repeatable choice.

  [[nodiscard]] bool correct() const { return error <= tolerance; }
};

/// Takes one sample each time it is called: milliseconds for one run.
using Stopwatch = std::function<double()>;

}  // namespace deltatune
