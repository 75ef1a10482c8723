#pragma once

#include <chrono>
#include <vector>

#include "tuner/measure/outcome.hpp"
#include "tuner/measure/statistics.hpp"

namespace deltatune {

using Clock = std::chrono::steady_clock;

/// Warms up, then samples until the median is steady or cannot beat `best_ms`, which is 0 if there is none.
Samples time_alone(const Stopwatch& stopwatch, double best_ms);

struct RaceLimits {
  std::chrono::milliseconds time{160};  ///< Once there are enough rounds to tell anything.
  double clear_gap = 0.03;              ///< A config this much slower, beyond noise, is dropped.
};

/// Times the configs round-robin until their ranking is stable. Clearly slower ones are dropped early, so
/// they have fewer samples; the first config stays to the end.
std::vector<Samples> time_interleaved(const std::vector<Stopwatch>& stopwatches,
                                      const RaceLimits& limits = {});

}  // namespace deltatune
