#include "tuner/report/verdict.hpp"

#include <gtest/gtest.h>

#include <iostream>
#include <random>

namespace deltatune {
namespace {

constexpr int rows_of_a_bench = 51;

std::string_view verdict_on(const std::vector<double>& baseline, const std::vector<double>& other,
                            int rows = 1) {
  return name_of(judge(estimate_from_samples(baseline), estimate_from_samples(other), 0.05, rows).verdict);
}

Estimate noisy_run(std::mt19937& random, int repetitions, double time, double noise) {
  std::normal_distribution<double> draw(time, noise * time);
  std::vector<double> samples(repetitions);
  for (double& sample : samples) sample = draw(random);
  return estimate_from_samples(samples);
}

TEST(Verdict, NeedsBothTheMarginAndTheNoise) {
  EXPECT_EQ(verdict_on({99, 100, 101}, {109, 110, 111}), "slower");
  EXPECT_EQ(verdict_on({99, 100, 101}, {89, 90, 91}), "faster");
  EXPECT_EQ(verdict_on({100, 100, 100}, {104, 104, 104}), "same");
  EXPECT_EQ(verdict_on({100, 100, 100}, {105, 105, 105}), "same");
  EXPECT_EQ(verdict_on({80, 100, 120}, {90, 110, 130}), "unsure");
}

TEST(Verdict, OneHiccupNeitherHidesNorMakesARegression) {
  EXPECT_EQ(verdict_on({99, 100, 100, 101, 900}, {119, 120, 120, 121, 122}), "slower");
  EXPECT_EQ(verdict_on({99, 100, 100, 101, 102}, {99, 100, 100, 101, 900}), "same");
}

TEST(Verdict, APlainSlowdownIsOneHoweverNoisyAndAmongAnyRows) {
  for (const int rows : {1, rows_of_a_bench, 10000}) {
    EXPECT_EQ(verdict_on({2, 2.01, 1.99, 2, 2.005}, {10, 11, 12, 18, 19}, rows), "slower");
    EXPECT_EQ(verdict_on({10, 11, 12, 18, 19}, {2, 2.01, 1.99, 2, 2.005}, rows), "faster");
    EXPECT_EQ(verdict_on({10, 10.8}, {20, 23}, rows), "slower");
    const Estimate steady = estimate_from_summary(2, 2.001, 0.007, 5),
                   wild = estimate_from_summary(12, 14, 4.18, 5);
    EXPECT_EQ(judge(steady, wild, 0.05, rows).verdict, Verdict::slower);
  }
}

TEST(Verdict, MoreRunsThatAgreeNeverWeakenAPlainOne) {
  std::mt19937 random(1);
  std::exponential_distribution<double> excess(2);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<double> baseline{100}, other{135};
    for (int run = 0; run < 20; ++run) {
      ASSERT_EQ(verdict_on(baseline, other, rows_of_a_bench), "slower");
      if (random() % 2 == 0) {
        baseline.push_back(100 / (1 + excess(random)));
      } else {
        other.push_back(135 * (1 + excess(random)));
      }
    }
  }
}

TEST(Verdict, SingleRunsShowOnlyLargeChanges) {
  EXPECT_EQ(verdict_on({100}, {120}), "unsure");
  EXPECT_EQ(verdict_on({100}, {135}), "slower");
}

TEST(Verdict, ATimeOfZeroIsNeverFaster) {
  EXPECT_EQ(verdict_on({1, 1}, {0, 0}), "failed");
  EXPECT_EQ(verdict_on({0, 0}, {0, 0}), "same");
  EXPECT_EQ(verdict_on({0, 0}, {1, 1}), "slower");
}

TEST(Verdict, NoiseAloneIsSeldomCalledARegression) {
  std::mt19937 random(1);
  constexpr int trials = 1000;
  for (const int repetitions : {2, 3, 5, 10, 30}) {
    const auto run = [&] { return noisy_run(random, repetitions, 100, 0.1); };
    int regressions = 0;
    for (int i = 0; i < trials; ++i) regressions += judge(run(), run(), 0, 1).verdict == Verdict::slower;
    EXPECT_LE(regressions, trials / 40) << repetitions << " repetitions";
  }
}

TEST(Gate, SeldomFailsForNoiseAndCatchesOneSlowRow) {
  std::mt19937 random(1);
  const auto is_called_slower = [&](double ratio) {
    const Estimate baseline = noisy_run(random, 5, 100, 0.03),
                   other = noisy_run(random, 5, 100 * ratio, 0.03);
    return judge(baseline, other, 0.05, rows_of_a_bench).verdict == Verdict::slower;
  };
  constexpr int gates = 2000;
  int false_alarms = 0, catches = 0;
  for (int gate = 0; gate < gates; ++gate) {
    bool fails = false;
    for (int row = 0; row < rows_of_a_bench; ++row) fails |= is_called_slower(1);
    false_alarms += fails;
    catches += is_called_slower(1.15);
  }
  EXPECT_LE(false_alarms, gates * 5 / 100);
  EXPECT_GE(catches, gates * 90 / 100);
  std::cout << "Of " << gates << " gates, " << false_alarms << " fail for noise and " << catches
            << " catch the row.\n";
}

}  // namespace
}  // namespace deltatune
