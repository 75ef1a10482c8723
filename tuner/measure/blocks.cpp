#include "tuner/measure/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <future>

#include "runtime/support/errors.hpp"
#include "tuner/measure/timing.hpp"

namespace deltatune {
namespace {

/// Two blocks of one config differ by about `least_lead`, and hardly ever by `clear_lead`.
constexpr double least_lead = 0.003;
constexpr double clear_lead = 0.015;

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

const Samples& costs_of(const Blocks& blocks) {
  return blocks.millijoules.empty() ? blocks.ms : blocks.millijoules;
}

bool is_narrowly_led(const std::vector<Blocks>& all) {
  double best = 1;
  for (const Blocks& each : all)
    best = std::min(best, compare_rounds(costs_of(each), costs_of(all.front())).ratio);
  return best < 1 - least_lead && best > 1 - clear_lead;
}

/// Every other round runs in reverse order, so that a card that is still heating up favours no config.
std::vector<Blocks> take_turns(const std::vector<Stopwatch>& stopwatches, const Pace& pace,
                               const std::function<void(const Stopwatch&, Blocks&)>& add_block) {
  for (const Stopwatch& first_run : stopwatches) first_run();
  const std::size_t count = stopwatches.size();
  std::vector<Blocks> all(count);
  run_for(stopwatches.front(), pace.warm_up);
  for (std::size_t round = 0; round < pace.least_rounds || (round < pace.most_rounds && is_narrowly_led(all));
       ++round) {
    for (std::size_t turn = 0; turn < count; ++turn) {
      const std::size_t trial_config = round % 2 == 0 ? turn : count - 1 - turn;
      add_block(stopwatches[trial_config], all[trial_config]);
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

std::vector<Blocks> time_sustained(const std::vector<Stopwatch>& stopwatches, const Sensors& sensors,
                                   const Pace& pace) {
  return take_turns(stopwatches, pace, [&](const Stopwatch& stopwatch, Blocks& blocks) {
    Samples megahertz;
    const auto with_clock = [&] {
      megahertz.push_back(sensors.load().megahertz);
      return stopwatch();
    };
    const double ms = run_for(with_clock, pace.block);
    blocks.add(ms, {median(megahertz), sensors.load().watts});
  });
}

std::vector<Blocks> meter_sustained(const std::vector<Stopwatch>& stopwatches, const Sensors& sensors) {
  return take_turns(stopwatches, {}, [&](const Stopwatch& stopwatch, Blocks& blocks) {
    const auto [ms, watts] = meter_block(stopwatch, sensors, power_period);
    if (!watts) throw unavailable("the card's energy counter gave no reading");
    blocks.add(ms, {sensors.load().megahertz, *watts});
    blocks.millijoules.push_back(ms * *watts);
  });
}

Metered meter_block(const Stopwatch& stopwatch, const Sensors& sensors, std::chrono::milliseconds length) {
  auto watts = std::async(std::launch::async, [&] { return sensors.meter_watts(length); });
  const double ms = run_until(stopwatch, [&](double /*total*/) {
    return watts.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  return {ms, watts.get()};
}

// A sample may be the mean of several runs, so the wall clock counts too.
double run_for(const Stopwatch& stopwatch, std::chrono::milliseconds length) {
  const auto end = Clock::now() + length;
  return run_until(stopwatch, [&](double total) {
    return total >= static_cast<double>(length.count()) || Clock::now() >= end;
  });
}

}  // namespace deltatune
