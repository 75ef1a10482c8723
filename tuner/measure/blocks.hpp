// Timing under sustained load, in blocks of back-to-back runs. A card at its power limit sets its clock by
// its recent load, so finely interleaved configs share a clock, and the one that draws more power looks too
// fast.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/device/sensors.hpp"
#include "tuner/measure/outcome.hpp"
#include "tuner/measure/statistics.hpp"

namespace deltatune {

/// From this many tokens on, a pass through a model holds a card at its power limit.
constexpr int sustained_tokens = 2048;

/// A card holds the mean power of the last second to its limit. Within that its speed swings by several
/// percent, which a block of just that length averages out.
constexpr std::chrono::milliseconds power_period(1000);

/// In this time a card that was idle comes down to the clock that it can keep.
constexpr std::chrono::milliseconds warm_up_time(300);

/// The timed blocks of one config.
struct Blocks {
  Samples ms;           ///< Of one run: the mean of each block.
  Samples millijoules;  ///< Energy per run, if metered.
  Load load;            ///< The mean over all blocks.

  void add(double mean_ms, const Load& block_load);
};

struct Pace {
  std::size_t least_rounds = 1;
  std::size_t most_rounds = 2;  ///< Used while another config is only narrowly ahead of the first.
  std::chrono::milliseconds block = power_period;
  std::chrono::milliseconds warm_up = warm_up_time;
};

/// Warms the card up, then times one block of each config in turn, with no pause.
std::vector<Blocks> time_sustained(const std::vector<Stopwatch>& stopwatches, const Sensors& sensors,
                                   const Pace& pace = {});

/// As time_sustained, and reads power from the energy counter. Throws if the counter gives no reading.
std::vector<Blocks> meter_sustained(const std::vector<Stopwatch>& stopwatches, const Sensors& sensors);

struct Metered {
  double ms = 0;
  std::optional<double> watts;
};

/// One block of about that length.
Metered meter_block(const Stopwatch& stopwatch, const Sensors& sensors, std::chrono::milliseconds length);

/// Takes samples for at least `length`, and returns their mean.
double run_for(const Stopwatch& stopwatch, std::chrono::milliseconds length);

}  // namespace deltatune
