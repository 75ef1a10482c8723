#include "tests/tune/tuning.hpp"
#include "tuner/model/tables.hpp"

namespace deltatune {
namespace {

TEST_F(Tuning, KeepsAFasterCandidateWithBothTimes) {
  const Entry entry = tuned();
  EXPECT_EQ(entry.choice.variant, "quick");
  EXPECT_EQ(entry.ms, 0.8);
  EXPECT_EQ(entry.default_ms, 1.0);
  EXPECT_EQ(entry.error, 0.004);
  EXPECT_TRUE(entry.confirmed);
  EXPECT_EQ(saved().passes.at({128, 0}).ms, 2.8);
  EXPECT_EQ(saved().passes.at({128, 0}).default_ms, 3.0);
  EXPECT_FALSE(has_journal());
  EXPECT_EQ(warnings, "");
}

TEST_F(Tuning, NoFaultyCandidateWinsAndTheSearchEnds) {
  options.deadlines.run = std::chrono::seconds(1);
  script.plants[Operation::deltanet] = {{"default", 1.0},
                                        {"wrong", 0.1, InjectedFault::wrong},
                                        {"nan", 0.1, InjectedFault::not_finite},
                                        {"racy", 0.1, InjectedFault::not_repeatable},
                                        {"refused", 0.1, InjectedFault::throws},
                                        {"poison", 0.1, InjectedFault::poisons},
                                        {"crash", 0.1, InjectedFault::crashes},
                                        {"late-crash", 0.1, InjectedFault::crashes_when_timed_long},
                                        {"hang", 0.1, InjectedFault::hangs},
                                        {"honest", 0.8}};
  options.keys.push_back({Operation::deltanet, 512});
  const Entry entry = tuned();
  EXPECT_EQ(entry.choice.variant, "honest");
  EXPECT_EQ(entry.rejected, (Counts{{"wrong", 1},
                                    {"not_finite", 1},
                                    {"not_repeatable", 1},
                                    {"refused", 1},
                                    {"crashed", 3},
                                    {"timed_out", 1}}));
  EXPECT_TRUE(mentions(render_tables(saved()), "Rejected: 3 crashed, 1 not finite, 1 not repeatable"));

  const Entry next = saved().entries.at({Operation::deltanet, 512});
  EXPECT_EQ(next.choice.variant, "honest");
  EXPECT_EQ(next.rejected, (Counts{{"refused", 1}})) << "the others never run again";
}

TEST_F(Tuning, ACandidateThatRacesAtOneLengthWinsAtNone) {
  script.plants[Operation::deltanet][1].vice = InjectedFault::not_repeatable_at_512;
  options.keys = {deltanet_key, {Operation::deltanet, 512}, {Operation::deltanet, 2048}};
  EXPECT_EQ(tuned().decision, "winner_was_racy");
  for (const Key& key : options.keys) EXPECT_EQ(saved().entries.at(key).choice.variant, "default");
}

TEST_F(Tuning, BlamesTheCompilersFaultsOnTheirOwnCandidates) {
  options.deadlines.compile = std::chrono::seconds(1);
  script.time_to_check = std::chrono::milliseconds(5);  // So that compiling ahead strikes during a check.
  script.plants[Operation::deltanet] = {{"default", 1.0},
                                        {"honest", 0.8},
                                        {"error", 0.1, InjectedFault::fails_to_compile},
                                        {"crash", 0.1, InjectedFault::crashes_the_compiler},
                                        {"hang", 0.1, InjectedFault::hangs_the_compiler}};
  const Entry entry = tuned();
  EXPECT_EQ(entry.choice.variant, "honest");
  EXPECT_EQ(entry.default_ms, 1.0);
  EXPECT_EQ(entry.rejected, (Counts{{"not_compiled", 1}, {"crashed", 1}, {"timed_out", 1}}));
}

TEST_F(Tuning, AChallengerMustWinByMoreThanTheMarginAndTheNoise) {
  script.plants[Operation::deltanet][1].ms = 0.995;
  EXPECT_EQ(tuned().decision, "within_noise");

  script.plants[Operation::deltanet][1] = {.variant = "other", .ms = 0.985};
  script.noise = 1;
  EXPECT_EQ(tuned().choice.variant, "default");
}

TEST_F(Tuning, AWinnerThatLosesInItsLayerTakesNoOtherWithIt) {
  options.keys.push_back(mlp_up_key);
  script.plants[Operation::deltanet][1].ms_in_model = 1.2;
  EXPECT_EQ(tuned().choice.variant, "default");
  EXPECT_EQ(saved().entries.at(mlp_up_key).choice.variant, "quick");
}

TEST_F(Tuning, SmallLossesInTheWholeModelDoNotAddUp) {
  options.keys.clear();
  for (const Operation operation : {Operation::deltanet, Operation::mlp_up, Operation::mlp_down}) {
    script.plants[operation] = {{"default", 1.0},
                                {.variant = "quick", .ms = 0.8, .ms_in_model = 1.004, .ms_in_layer = 0.8}};
    options.keys.push_back({operation, 128});
  }
  EXPECT_EQ(tuned().decision, "lost_in_model");
  EXPECT_EQ(saved().passes.at({128, 0}).ms, 3.0);
}

TEST_F(Tuning, AWinnerThatIsWrongInTheWholeModelGivesWayToTheDefault) {
  script.plants[Operation::deltanet][1].vice = InjectedFault::wrong_in_model;
  const Entry entry = tuned();
  EXPECT_EQ(entry.choice.variant, "default");
  EXPECT_EQ(entry.rejected, (Counts{{"wrong", 1}}));
}

TEST_F(Tuning, MeasuresSchedulesOnTheWholeModelWithTheOtherWinners) {
  const Key slice{Operation::prefill, 128};
  script.plants[slice.operation] = {
      {"default", 1.0}, {"wrong", 0.1, InjectedFault::wrong_in_model}, {"long", 0.5}};
  options.keys.push_back(slice);
  const Entry entry = tuned(slice);
  EXPECT_EQ(entry.choice.variant, "long");
  EXPECT_EQ(entry.ms, 3.3);
  EXPECT_EQ(entry.default_ms, 3.8);
}

TEST_F(Tuning, AScheduleThatSlowsAnotherLengthIsNotKept) {
  const Key slice{Operation::prefill, 8192};
  script.plants[Operation::deltanet].pop_back();
  script.plants[slice.operation] = {{"default", 1.0}, {"short", 0.5, InjectedFault::slow_at_128}};
  options.keys.push_back(slice);
  EXPECT_EQ(tuned(slice).decision, "lost_in_model");
  EXPECT_EQ(saved().passes.at({128, 0}).ms, saved().passes.at({128, 0}).default_ms);
}

TEST_F(Tuning, KeepsEachOperationsWinnerIfTheModelDoesNotFit) {
  script.model_fits = false;
  script.plants[Operation::prefill] = {{"default", 1.0}};
  options.keys.push_back({Operation::prefill, 8192});
  const TuneResult result = run();
  EXPECT_TRUE(result.failed.empty());
  EXPECT_EQ(result.unfinished, 0);
  EXPECT_EQ(saved().entries.size(), 1);
  EXPECT_EQ(saved().entries.at(deltanet_key).choice.variant, "quick");
  EXPECT_FALSE(saved().entries.at(deltanet_key).confirmed);
  EXPECT_TRUE(mentions(warnings, "planted lack of memory"));
}

TEST_F(Tuning, ReplacesAWrongDefaultEvenAtACost) {
  script.plants[Operation::deltanet] = {{"default", 1.0, InjectedFault::wrong}, {"slow", 5.0}};
  const Entry entry = tuned();
  EXPECT_EQ(entry.choice.variant, "slow");
  EXPECT_EQ(entry.decision, "default_rejected");
  EXPECT_FALSE(entry.default_ms);
  EXPECT_EQ(saved().passes.at({128, 0}).default_ms, 7.0) << "the wrong default is no yardstick";
}

TEST_F(Tuning, ReportsAKeyWithNothingCorrectAndKeepsTheRest) {
  script.plants[Operation::deltanet] = {{"default", 1.0, InjectedFault::wrong_at_512}};
  const Key hopeless{Operation::deltanet, 512};
  options.keys = {hopeless, mlp_up_key};
  EXPECT_EQ(run().failed, std::vector{hopeless});
  EXPECT_TRUE(saved().entries.at(hopeless).all_were_rejected());
  EXPECT_TRUE(saved().entries.contains(mlp_up_key));
}

TEST_F(Tuning, SweepsASmallSpaceAndSearchesALargeOne) {
  for (const int side : {5, 14}) {
    std::vector<FakeCandidate>& plants = script.plants[Operation::deltanet] = {};
    for (int x = 0; x < side; ++x) {
      for (int y = 0; y < side; ++y) {
        const double ms = 1 + 0.1 * std::abs(x - side + 2) + 0.05 * std::abs(y - 3);
        plants.push_back({.variant = "tiled", .ms = ms, .knobs = {{"x", x}, {"y", y}}});
      }
    }
    const Entry entry = tuned();
    EXPECT_EQ(entry.choice.knobs, (Knobs{{"x", side - 2}, {"y", 3}}));
    EXPECT_EQ(entry.measured, side == 5 ? 25 : 80);
  }
}

TEST_F(Tuning, GivesUpOnAHopelessVariantButTriesItAgainLater) {
  for (int x = 0; x < 6; ++x) {
    script.plants[Operation::deltanet].push_back({.variant = "slow", .ms = 100, .knobs = {{"x", x}}});
  }
  options.keys = {deltanet_key, {Operation::deltanet, 512}, {Operation::deltanet, 2048}};
  run();
  EXPECT_EQ(timings_of("deltanet/128 slow"), 2);
  EXPECT_EQ(timings_of("deltanet/512 slow"), 0);
  EXPECT_EQ(timings_of("deltanet/2048 slow"), 2);
}

TEST_F(Tuning, WarnsOnceOfABusyCard) {
  script.disturbance = "another process is using the card";
  run();
  EXPECT_EQ(warnings, "timings may be off: another process is using the card\n");
}

}  // namespace
}  // namespace deltatune
