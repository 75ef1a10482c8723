// Timing in blocks of unbroken work. A card at its power limit sets its clock by what it has just been
// running, so entrants that take quick turns share a clock, and the hungrier one looks better than it is.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/device/sensors.hpp"
#include "tuner/measure/outcome.hpp"
#include "tuner/measure/statistics.hpp"

namespace deltatune {

/// From this many tokens on, a pass through a model holds a card at its power limit.
constexpr int sustained_tokens = 2048;

/// One entrant's blocks.
struct Blocks {
  Samples ms;           ///< Of one run: the mean of each block.
  Samples millijoules;  ///< The same, if they were metered.
  Load load;            ///< The mean of all.

  void add(double mean_ms, const Load& block_load);
};

struct Rounds {
  std::size_t least = 4;
  std::size_t most = 6;  ///< Where the order is still in doubt.
};

/// Runs until an idle card's clock would have settled.
void warm_up(const Stopwatch& stopwatch);

/// Gives each entrant a block in turn, with no pause, and times it once the clock has settled.
std::vector<Blocks> time_sustained(const std::vector<Stopwatch>& stopwatches, const Sensors& sensors,
                                   const Rounds& rounds = {});

/// The same, with each block as long as the energy counter needs. It is an error if that gives no reading.
std::vector<Blocks> meter_sustained(const std::vector<Stopwatch>& stopwatches, const Sensors& sensors);

struct Metered {
  double ms = 0;
  std::optional<double> watts;
};

/// One such block.
Metered meter_block(const Stopwatch& stopwatch, const Sensors& sensors);

}  // namespace deltatune
