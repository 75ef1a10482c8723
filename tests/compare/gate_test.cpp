#include "tuner/report/gate.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <iostream>
#include <random>

namespace deltatune {
namespace {

/// The repetitions of one run agree far better than two runs do.
Estimate steady_run(double seconds) {
  static const Estimate unit = estimate_from_samples({0.998, 0.999, 1, 1.001, 1.002});
  const double shift = std::log(seconds);
  return {seconds, 5, unit.mean + shift, unit.standard_error, unit.lowest + shift, unit.highest + shift};
}

Estimate noisy_run_of(double seconds) {
  return estimate_from_samples({0.8 * seconds, 0.9 * seconds, seconds, 1.1 * seconds, 1.25 * seconds});
}

/// The commits of one card.
class Commits {
 public:
  bool fails(const std::vector<Estimate>& times, bool accept = false) {
    std::vector<Results> results{{"/a/result.json"}};
    for (const Estimate& time : times)
      results[0].benchmarks.push_back({std::to_string(results[0].benchmarks.size()), time});
    last_ = judge_commit(std::move(results), std::move(*last_.history), {0.05, accept});
    return last_.has_regression();
  }

  /// The verdicts on a single row, by their letters: = same, ? unsure, + slower, - faster.
  std::string verdicts(const std::vector<double>& times) {
    std::string letters;
    for (const double time : times) letters += verdict(steady_run(time));
    return letters;
  }

  char verdict(const Estimate& time) {
    fails({time});
    const std::optional<Change>& change = last_.rows[0].cells[0].change;
    return change ? "!!+-?="[static_cast<int>(change->verdict)] : '.';
  }

  [[nodiscard]] const RowHistory& row(int index = 0) const {
    return last_.history->cards.at(0).rows.at(index);
  }

 private:
  Comparison last_{.history = GateHistory{}};
};

TEST(History, SmallSlowdownsAddUpAgainstTheAnchor) {
  Commits commits;
  commits.verdicts({1, 1, 1, 1});
  EXPECT_EQ(commits.verdicts({1.02, 1.02, 1.02, 1.02, 1.04, 1.04, 1.04, 1.04, 1.06}), "========+");
  EXPECT_EQ(commits.row().level().seconds, 1.04);
  EXPECT_EQ(commits.row().anchor->seconds, 1);
}

TEST(History, LuckyRunsMoveNothing) {
  EXPECT_EQ(Commits().verdicts({1, 1, 1, 1, 0.93, 1, 1, 0.8, 0.8, 1, 1}), ".===-==--==");
  EXPECT_EQ(Commits().verdicts({1, 0.8, 1}), ".-=");
}

TEST(History, AGainIsHeldOnceThreeRunsShowIt) {
  EXPECT_EQ(Commits().verdicts({1, 1, 0.8, 0.8, 0.8, 0.8, 1}), ".=---=+");
  Commits gradual;
  for (int commit = 0; commit < 30; ++commit)
    ASSERT_NE(gradual.verdict(steady_run(std::pow(0.99, commit))), '+');
  EXPECT_LT(gradual.row().anchor->seconds, 0.82);
}

TEST(History, AnUnsureRunTeachesNothing) {
  Commits commits;
  commits.verdicts({1});
  EXPECT_EQ(commits.verdict(noisy_run_of(1.15)), '?');
  EXPECT_EQ(commits.row().level().seconds, 1);
  EXPECT_EQ(commits.verdicts({1.15}), "+");
}

TEST(History, UnsureRunsThatAgreeBecomeSure) { EXPECT_EQ(Commits().verdicts({1, 1.07, 1.07, 1.07}), ".?++"); }

TEST(History, NoSpreadExcusesARunWhoseBestIsSlow) {
  Commits commits;
  commits.verdicts({1});
  EXPECT_EQ(commits.verdict(estimate_from_samples({1.2, 1.25, 1.3, 4, 5})), '+');
}

TEST(History, ANoisyFirstRunGivesWayToASteadyOne) {
  Commits commits;
  commits.verdict(noisy_run_of(1.15));
  EXPECT_EQ(commits.verdicts({1, 1.15}), "?+");
}

TEST(History, AFailedRunTeachesNothingInAnyRow) {
  Commits commits;
  commits.fails({steady_run(1), steady_run(1)});
  for (int commit = 0; commit < 120; ++commit) ASSERT_TRUE(commits.fails({steady_run(2), steady_run(0.5)}));
  EXPECT_EQ(commits.row().points.size(), 101) << "a hundred runs, and the one that the level rests on";
  EXPECT_EQ(commits.row(1).anchor->seconds, 1);
  EXPECT_FALSE(commits.fails({steady_run(1), steady_run(1)}));
}

TEST(History, AcceptingMovesTheAnchorAndTheLevel) {
  Commits commits;
  EXPECT_EQ(commits.verdicts({1, 1, 1, 1.3, 1.3}), ".==++");
  commits.fails({steady_run(1.3)}, true);
  EXPECT_EQ(commits.verdicts({1.3, 1.5}), "=+");
}

TEST(History, LearnsThatOneRowIsNoisier) {
  std::mt19937 random(1);
  std::normal_distribution<double> draw;
  Commits commits;
  const auto fails = [&](double quiet) {
    return commits.fails({steady_run(quiet), steady_run(1), steady_run(1 + 0.04 * draw(random))});
  };
  commits.fails({steady_run(1), steady_run(1), steady_run(1)});
  int failures = 0;
  for (int commit = 0; commit < 200; ++commit) failures += fails(1);
  EXPECT_LE(failures, 8);
  EXPECT_TRUE(fails(1.06));
}

struct Noise {
  const char* name;
  int rows;
  bool is_shared;  ///< All rows of a run are off by the same, as on a hot day.
  int histories;
};

class SeededHistories : public testing::TestWithParam<Noise> {
 protected:
  /// Runs differ by 2%. Only the first row changes.
  bool fails(Commits& commits, double change) {
    std::vector<Estimate> times;
    times.reserve(GetParam().rows);
    const double shared = draw_(random_);
    for (int row = 0; row < GetParam().rows; ++row)
      times.push_back(steady_run((GetParam().is_shared ? shared : draw_(random_)) * (row == 0 ? change : 1)));
    return commits.fails(times);
  }

  /// On a copy of the history. Only the changed row's verdict is a catch.
  template <class ChangeAt>
  bool catches(Commits commits, int within, const ChangeAt& change_at) {
    for (int commit = 1; commit <= within; ++commit) {
      if (fails(commits, change_at(commit)) && commits.row().points.back().verdict == Verdict::slower)
        return true;
    }
    return false;
  }

 private:
  std::mt19937 random_{1};
  std::normal_distribution<double> draw_{1, 0.02};
};

TEST_P(SeededHistories, SeldomFailForNoiseAndCatchStepsAndDrifts) {
  constexpr int length = 30;
  const int histories = GetParam().histories;
  int false_alarms = 0, steps = 0, drifts = 0;
  for (int history = 0; history < histories; ++history) {
    Commits commits;
    fails(commits, 1);
    for (int commit = 0; commit < length; ++commit) {
      if (commit == history % length) {  // From a history of a single run on.
        steps += catches(commits, 2, [](int) { return 1.15; });
        drifts += catches(commits, 12, [](int after) { return std::pow(1.015, after); });
      }
      false_alarms += fails(commits, 1);
    }
  }
  EXPECT_LE(false_alarms, 0.03 * histories * length);
  EXPECT_GE(steps, 0.95 * histories);
  EXPECT_GE(drifts, 0.90 * histories);
  std::cout << fmt::format(
      "{} of {} unchanged commits fail. Of {} each, {} steps and {} drifts are caught.\n", false_alarms,
      histories * length, histories, steps, drifts);
}

INSTANTIATE_TEST_SUITE_P(Gate, SeededHistories,
                         testing::Values(Noise{"OneRow", 1, false, 600}, Noise{"OneCard", 51, false, 150},
                                         Noise{"OneCardAtOnce", 51, true, 150}),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace deltatune
