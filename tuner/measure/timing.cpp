#include "tuner/measure/timing.hpp"

#include <algorithm>
#include <numeric>

namespace deltatune {
namespace {

using std::chrono_literals::operator""ms;

constexpr double loser_ratio = 1.3;
constexpr double loser_at_once_ratio = 2;
constexpr double steady_noise = 0.02;
constexpr std::size_t steady_samples = 4;
constexpr std::size_t max_samples = 12;
constexpr auto time_for_one = 30ms;

// No cold start explains a sample this slow, so it is not worth a second one.
constexpr double hopeless_ratio = 4;
constexpr double hopeless_ms = 5;

constexpr double settled_noise = 0.003;
constexpr std::size_t min_rounds = 5;
constexpr std::size_t settled_rounds = 10;
constexpr std::size_t max_rounds = 60;

// Long runs hold a card at its power limit, where the clock swings by a few percent from one to the next.
constexpr std::size_t wanted_rounds = 16;
constexpr auto time_for_wanted_rounds = 3000ms;

}  // namespace

Samples time_alone(const Stopwatch& stopwatch, double best_ms) {
  const double warm_up = stopwatch();
  if (best_ms > 0 && warm_up > std::max(hopeless_ms, hopeless_ratio * best_ms)) return {warm_up};

  const auto end = Clock::now() + time_for_one;
  Samples samples{stopwatch()};
  if (best_ms > 0 && std::min(warm_up, samples[0]) > loser_at_once_ratio * best_ms) return samples;

  samples.push_back(stopwatch());
  while (samples.size() < max_samples && Clock::now() < end) {
    if (best_ms > 0 && std::ranges::min(samples) > loser_ratio * best_ms) break;
    if (samples.size() >= steady_samples && relative_noise(samples) < steady_noise) break;
    samples.push_back(stopwatch());
  }
  return samples;
}

std::vector<Samples> time_interleaved(const std::vector<Stopwatch>& stopwatches, const RaceLimits& limits) {
  const auto clearly_loses = [&](const PairedTimes& to_leader) {
    return to_leader.is_slower(limits.clear_gap + to_leader.noise);
  };
  for (const Stopwatch& warm_up : stopwatches) warm_up();

  const auto start = Clock::now();
  std::vector<Samples> samples(stopwatches.size());
  std::vector<std::size_t> running(stopwatches.size());
  std::iota(running.begin(), running.end(), 0);
  for (std::size_t round = 1; round <= max_rounds; ++round) {
    for (const std::size_t trial_config : running)
      samples[trial_config].push_back(stopwatches[trial_config]());
    std::ranges::reverse(running);  // So that no config always runs first.
    if (round < min_rounds) continue;

    const Samples& leader = samples[fastest_of(samples)];
    const auto to_leader = [&](std::size_t trial_config) {
      return compare_rounds(samples[trial_config], leader);
    };
    std::erase_if(running, [&](std::size_t each) { return each != 0 && clearly_loses(to_leader(each)); });
    const bool settled = std::ranges::all_of(running, [&](std::size_t each) {
      return to_leader(each).noise < settled_noise || clearly_loses(to_leader(each));
    });
    const auto allowed = round < wanted_rounds ? time_for_wanted_rounds : limits.time;
    if ((settled && round >= settled_rounds) || Clock::now() - start > allowed) break;
  }
  return samples;
}

}  // namespace deltatune
