#include "tuner/measure/timing.hpp"

#include <gtest/gtest.h>

#include <random>

#include "tuner/measure/blocks.hpp"

namespace deltatune {
namespace {

TEST(Statistics, AnOutlierMovesNeitherMedianNorNoise) {
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
  EXPECT_EQ(median({1, 2, 3, 4, 500}), 3);
  EXPECT_EQ(relative_noise({1, 2, 3, 4, 500}), relative_noise({1, 2, 3, 4, 5}));
  EXPECT_EQ(relative_noise({2, 2, 2}), 0);
}

TEST(Statistics, NoiseAloneSeldomLooksLikeAWinAndATrueGainUsuallyDoes) {
  std::mt19937 random(1);
  std::normal_distribution<double> time(1, 0.05);
  int false_wins = 0, true_wins = 0;
  for (int trial = 0; trial < 200; ++trial) {
    Samples holder, twin, better;
    for (int round = 0; round < 30; ++round) {
      holder.push_back(time(random));
      twin.push_back(time(random));
      better.push_back(0.92 * time(random));
    }
    false_wins += compare_rounds(twin, holder).is_faster(0) ? 1 : 0;
    true_wins += compare_rounds(better, holder).is_faster(0) ? 1 : 0;
  }
  EXPECT_LT(false_wins, 15);
  EXPECT_GT(true_wins, 190);
}

TEST(Timing, DiscardsTheWarmUpAndSpendsLessOnLosers) {
  int calls = 0;
  const auto taking = [&](double ms) { return [&calls, ms] { return ++calls == 1 ? 2 * ms : ms; }; };
  EXPECT_EQ(median(time_alone(taking(1), 1)), 1);
  calls = 0;
  EXPECT_EQ(time_alone(taking(2), 1), (Samples{2, 2}));
  calls = 0;
  EXPECT_EQ(time_alone(taking(2.25), 1), Samples{2.25});
  calls = 0;
  time_alone(taking(100), 1);
  EXPECT_EQ(calls, 1);
}

TEST(Timing, InterleavingSeesThroughASaggingClock) {
  double slowdown = 1;
  const auto taking = [&](double ms) { return [&slowdown, ms] { return ms * (slowdown *= 1.002); }; };
  const std::vector<Samples> samples = time_interleaved({taking(1), taking(2), taking(0.98)});
  EXPECT_EQ(fastest_of(samples), 2);
  EXPECT_NEAR(compare_rounds(samples[2], samples[0]).ratio, 0.98, 0.005);
  EXPECT_LT(samples[1].size(), samples[0].size());
}

TEST(Timing, BlocksSeeTheClockThatEachEntrantSettlesAt) {
  // The clock follows the power of the last few runs.
  double slowdown = 1;
  const auto taking = [&](double ms, double settled) {
    return [&slowdown, ms, settled] { return ms * (slowdown = std::lerp(slowdown, settled, 0.1)); };
  };
  const std::vector<Stopwatch> lean_and_hungry{taking(1, 1), taking(0.98, 1.05)};
  EXPECT_EQ(fastest_of(time_interleaved(lean_and_hungry)), 1);
  const std::vector<Blocks> blocks = time_sustained(lean_and_hungry, Sensors());
  EXPECT_NEAR(compare_rounds(blocks[1].ms, blocks[0].ms).ratio, 0.98 * 1.05, 0.002);
}

}  // namespace
}  // namespace deltatune
