#include "tuner/compare/verdict.hpp"

#include <gtest/gtest.h>

#include <random>

namespace deltatune {
namespace {

std::string_view verdict_on(const std::vector<double>& baseline, const std::vector<double>& other) {
  return name_of(judge(estimate_from_samples(baseline), estimate_from_samples(other), 0.05).verdict);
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

TEST(Verdict, SingleRunsShowOnlyLargeChanges) {
  EXPECT_EQ(verdict_on({100}, {120}), "unsure");
  EXPECT_EQ(verdict_on({100}, {135}), "slower");
}

TEST(Verdict, ATimeOfZeroIsComparable) {
  EXPECT_EQ(verdict_on({0, 0}, {0, 0}), "same");
  EXPECT_EQ(verdict_on({0, 0}, {1, 1}), "slower");
}

TEST(Verdict, NoiseAloneIsSeldomCalledARegression) {
  std::mt19937 random(1);
  std::normal_distribution<double> time(100, 10);
  constexpr int trials = 1000;
  for (const int repetitions : {2, 3, 5, 10, 30}) {
    const auto run = [&] {
      std::vector<double> samples(repetitions);
      for (double& sample : samples) sample = time(random);
      return estimate_from_samples(samples);
    };
    int regressions = 0;
    for (int i = 0; i < trials; ++i) regressions += judge(run(), run(), 0).verdict == Verdict::slower;
    EXPECT_LE(regressions, trials / 40) << repetitions << " repetitions";
  }
}

}  // namespace
}  // namespace deltatune
