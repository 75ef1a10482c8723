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
  double clear_gap = 0.03;              ///< One that is this share behind, beyond the noise, has lost.
};

/// Samples all in turn, round after round, until their order is settled. Clear losers leave early, so they
/// have fewer samples; the first entrant stays to the end.
std::vector<Samples> time_interleaved(const std::vector<Stopwatch>& stopwatches,
                                      const RaceLimits& limits = {});

}  // namespace deltatune
