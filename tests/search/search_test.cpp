#include "tuner/search/search.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "runtime/support/json.hpp"
#include "tests/harness/sandbox.hpp"
#include "tuner/search/replay.hpp"

namespace deltatune {
namespace {

std::vector<Point> cube(int side) {
  std::vector<Point> points;
  for (double x = 0; x < side; ++x) {
    for (double y = 0; y < side; ++y) {
      for (double z = 0; z < side; ++z) points.push_back({x, y, z, 15});
    }
  }
  return points;
}

TEST(Space, LikenessFallsWithEachKnobAndEachStep) {
  const Space space({{1, 16}, {2, 16}, {1000, 16}, {2, 32}});
  EXPECT_EQ(space.likeness(0, 0), 1);
  EXPECT_EQ(space.likeness(0, 1), space.likeness(1, 2));
  EXPECT_LT(space.likeness(0, 2), space.likeness(0, 1));
  EXPECT_LT(space.likeness(0, 3), space.likeness(0, 1));
  EXPECT_EQ(space.neighbours(0), (std::vector<std::size_t>{1, 2}));
}

TEST(Search, BeginsWithItsStartsAndOffersEachCandidateOnce) {
  const Space space(cube(7));  // More than the surrogate holds.
  Search search(space, {5, 9, 5}, 1);
  std::vector<std::size_t> order;
  while (const auto candidate = search.next()) {
    order.push_back(*candidate);
    search.report(*candidate, *candidate % 3 == 0 ? std::nullopt : std::optional(1 + *candidate % 11));
  }
  EXPECT_EQ(order.at(0), 5);
  EXPECT_EQ(order.at(1), 9);
  EXPECT_EQ(order.size(), space.size());
  EXPECT_EQ(std::set(order.begin(), order.end()).size(), space.size());
}

TEST(Search, EndsWhenEverythingFails) {
  const Space space(cube(3));
  Search search(space, {}, 1);
  std::size_t offers = 0;
  for (; const auto candidate = search.next(); ++offers) search.report(*candidate, std::nullopt);
  EXPECT_EQ(offers, space.size());
}

TEST(Search, FindsTheOneGoodPointOfARoughValleyFarSoonerThanChance) {
  const std::vector<Point> points = cube(12);
  MeasuredSpace measured{Space(points)};
  for (const Point& point : points) {
    const double distance = std::abs(point[0] - 8) + std::abs(point[1] - 3) + std::abs(point[0] - point[2]);
    const double roughness = std::fmod(point[0] * 7 + point[1] * 3, 5) / 50;
    const bool fails = point[0] * point[1] > 60;
    measured.times.push_back(fails ? std::nullopt : std::optional(1 + distance / 5 + roughness));
  }
  int total = 0;
  for (int seed = 0; seed < 10; ++seed) total += evaluations_to_near_best(measured, seed);
  EXPECT_LT(total / 10, points.size() / 2 / 10);
}

TEST(Yardsticks, ChanceTakesHalfOfABowlAndAClimbFarLess) {
  constexpr int side = 8, seeds = 200;
  const std::vector<Point> points = cube(side);
  MeasuredSpace bowl{Space(points)};
  for (const Point& point : points) bowl.times.emplace_back(1 + point[0] + point[1] + point[2]);
  double draws = 0, steps = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    draws += evaluations_to_near_best(bowl, seed, Strategy::random);
    steps += evaluations_to_near_best(bowl, seed, Strategy::hill_climbing);
  }
  EXPECT_NEAR(draws / seeds, (side * side * side + 1) / 2.0, 30);
  EXPECT_LT(steps / seeds, draws / seeds / 5);
}

TEST(SearchReplay, CountsFailedCandidatesToo) {
  Sandbox sandbox;
  const std::string file = sandbox.write("space.json", R"({"tune_params_keys": ["tile", "order"], "cache": {
      "1,row": {"time": "CompilationFailedConfig"}, "2,row": {"time": 2.0}, "2,column": {"time": 1.0}}})");
  const ProgramResult result = sandbox.run({"search_replay", file, "--seeds", "300"});
  const Json means = parse_json(result.out, "the output");
  EXPECT_NEAR(means.at("mean_evaluations"), 2, 0.2);  // Blind draws, one of three.
  EXPECT_NEAR(means.at("random"), 2, 0.2);
  // From the best, 1. From the other, 2 or 3. After the failure, 2 or 3.
  EXPECT_NEAR(means.at("hill_climbing"), 2, 0.2);
}

TEST(SearchReplay, RefusesBadInput) {
  Sandbox sandbox;
  const std::string file = sandbox.write("other.json", "{}");
  EXPECT_EQ(sandbox.run({"search_replay"}).exit_code, 2);
  EXPECT_EQ(sandbox.run({"search_replay", file, "--seeds", "0"}).exit_code, 2);
  const ProgramResult result = sandbox.run({"search_replay", file});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_NE(result.err.find("other.json"), std::string::npos);
}

TEST(Search, RunningAheadNamesItsNextChoicesAndStillOffersEachOnce) {
  const Space space(400, 2, [](std::size_t candidate, std::size_t knob) {
    return knob == 0 ? candidate / 20 : candidate % 20;
  });
  Search search(space, {0}, 0, Search::Pace::ahead);
  std::set<std::size_t> offered;
  std::vector<std::size_t> upcoming{0};
  while (const auto candidate = search.next()) {
    EXPECT_EQ(*candidate, upcoming.at(0));
    EXPECT_TRUE(offered.insert(*candidate).second);
    EXPECT_LE(search.upcoming(2).size(), 2);
    upcoming = search.upcoming(100);
    for (const std::size_t each : upcoming) EXPECT_FALSE(offered.contains(each));
    search.report(*candidate, 1.0 + *candidate % 37);
  }
  EXPECT_EQ(offered.size(), space.size());
}

}  // namespace
}  // namespace deltatune
