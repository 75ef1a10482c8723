#include "tuner/measure/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <future>

#include "runtime/support/errors.hpp"
#include "tuner/measure/timing.hpp"

namespace deltatune {
namespace {

constexpr double warm_up_ms = 500;
constexpr double settling_ms = 50;
constexpr double block_ms = 100;
constexpr double known_well = 0.003;
constexpr Rounds metered_rounds{3, 4};

/// The mean of the samples, of which there is at least one.
template <class IsDone>
double run_until(const Stopwatch& stopwatch, IsDone is_done) {
  double total = 0;
  int count = 0;
  do {
    total += stopwatch();
    ++count;
  } while (!is_done(total));
  return total / count;
}

/// A sample may be the mean of several runs, so the wall clock counts too.
double run_for(const Stopwatch& stopwatch, double ms) {
  const auto end = Clock::now() + std::chrono::duration<double, std::milli>(ms);
  return run_until(stopwatch, [&](double total) { return total >= ms || Clock::now() >= end; });
}

const Samples& costs_of(const Blocks& blocks) {
  return blocks.millijoules.empty() ? blocks.ms : blocks.millijoules;
}

bool is_order_clear(const std::vector<Blocks>& all) {
  return std::ranges::all_of(all, [&](const Blocks& each) {
    const Matchup to_first = compare_rounds(costs_of(each), costs_of(all.front()));
    return to_first.noise < known_well || std::abs(to_first.ratio - 1) > 2 * to_first.noise;
  });
}

/// Every other round goes backwards, so that a card that is still heating up favours nobody.
std::vector<Blocks> take_turns(const std::vector<Stopwatch>& stopwatches, const Rounds& rounds,
                               const std::function<void(const Stopwatch&, Blocks&)>& add_block) {
  for (const Stopwatch& first_run : stopwatches) first_run();
  const std::size_t count = stopwatches.size();
  std::vector<Blocks> all(count);
  warm_up(stopwatches.front());
  for (std::size_t round = 0; round < rounds.least || (round < rounds.most && !is_order_clear(all));
       ++round) {
    for (std::size_t turn = 0; turn < count; ++turn) {
      const std::size_t entrant = round % 2 == 0 ? turn : count - 1 - turn;
      add_block(stopwatches[entrant], all[entrant]);
    }
  }
  return all;
}

}  // namespace

void Blocks::add(double mean_ms, const Load& block_load) {
  ms.push_back(mean_ms);
  const double weight = 1 / static_cast<double>(ms.size());
  load = {std::lerp(load.megahertz, block_load.megahertz, weight),
          std::lerp(load.watts, block_load.watts, weight)};
}

void warm_up(const Stopwatch& stopwatch) { run_for(stopwatch, warm_up_ms); }

std::vector<Blocks> time_sustained(const std::vector<Stopwatch>& stopwatches, const Sensors& sensors,
                                   const Rounds& rounds) {
  return take_turns(stopwatches, rounds, [&](const Stopwatch& stopwatch, Blocks& blocks) {
    run_for(stopwatch, settling_ms);
    const double ms = run_for(stopwatch, block_ms);
    blocks.add(ms, sensors.load());
  });
}

std::vector<Blocks> meter_sustained(const std::vector<Stopwatch>& stopwatches, const Sensors& sensors) {
  return take_turns(stopwatches, metered_rounds, [&](const Stopwatch& stopwatch, Blocks& blocks) {
    run_for(stopwatch, settling_ms);
    const auto [ms, watts] = meter_block(stopwatch, sensors);
    if (!watts) throw unavailable("the card's energy counter gave no reading");
    blocks.add(ms, {sensors.load().megahertz, *watts});
    blocks.millijoules.push_back(ms * *watts);
  });
}

Metered meter_block(const Stopwatch& stopwatch, const Sensors& sensors) {
  auto watts = std::async(std::launch::async, [&] { return sensors.meter_watts(); });
  const double ms = run_until(stopwatch, [&](double /*total*/) {
    return watts.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  return {ms, watts.get()};
}

}  // namespace deltatune
