#include "tests/tune/tuning.hpp"

namespace deltatune {
namespace {

TEST_F(Tuning, AWinnerThatGainsNothingInItsLayerDoesNotDisplaceTheDefault) {
  script.plants[Operation::deltanet][1].ms_in_model = 1.0;
  const Entry entry = tuned();
  EXPECT_EQ(entry.choice.variant, "default");
  EXPECT_EQ(entry.decision, "lost_in_layer");
  EXPECT_EQ(entry.runner_up.value().choice.variant, "quick");
}

TEST_F(Tuning, AWinnerNeedsOnlyASmallGainInItsLayer) {
  options.keys.clear();
  for (const Operation operation : {Operation::deltanet, Operation::mlp_up, Operation::mlp_down}) {
    script.plants[operation] = {{"default", 1.0}, {"quick", 0.8, InjectedFault::none, 0.996}};
    options.keys.push_back({operation, 128});
  }
  EXPECT_TRUE(tuned().confirmed);
  EXPECT_EQ(saved().passes.at({128, 0}).ms, 2.988);
}

TEST_F(Tuning, TheWholeModelOverrulesTheLayer) {
  script.plants[Operation::deltanet][1] = {
      .variant = "quick", .ms = 0.8, .ms_in_model = 1.2, .ms_in_layer = 0.8};
  const Entry entry = tuned();
  EXPECT_EQ(entry.choice.variant, "default");
  EXPECT_EQ(entry.decision, "lost_in_model");
}

TEST_F(Tuning, AFaultAmongWinnersThatAreTriedTogetherFallsOnItsOwner) {
  script.plants[Operation::deltanet] = {{"default", 1.0}, {"wrong", 0.98, InjectedFault::wrong_in_model}};
  script.plants[Operation::mlp_up] = {{"default", 1.0}, {"quick", 0.98}};
  script.plants[Operation::mlp_down] = {{"default", 1.0}};
  options.keys = {{Operation::deltanet, 8192}, {Operation::mlp_up, 8192}, {Operation::mlp_down, 8192}};
  EXPECT_EQ(tuned(options.keys[0]).rejected, (Counts{{"wrong", 1}}));
  EXPECT_EQ(saved().entries.at(options.keys[1]).choice.variant, "quick");
}

TEST_F(Tuning, TheLayerDecidesAmongTheFinalists) {
  std::vector<FakeCandidate>& plants = script.plants[Operation::deltanet];
  plants.push_back({"racy", 0.81, InjectedFault::not_repeatable, 0.5});
  plants.push_back({"near", 0.82, InjectedFault::none, 0.7});
  plants.push_back({"crash", 0.83, InjectedFault::crashes_in_layer, 0.1});
  plants.push_back({"far", 1.1, InjectedFault::none, 0.1});
  const Entry entry = tuned();
  EXPECT_EQ(entry.choice.variant, "near");
  EXPECT_EQ(entry.decision, "faster_in_layer");
  EXPECT_EQ(entry.ms, 0.82);
  EXPECT_TRUE(entry.confirmed);
  EXPECT_EQ(entry.runner_up.value().choice.variant, "quick");
}

TEST_F(Tuning, AFinalistCanDisplaceADefaultThatWonAlone) {
  script.plants[Operation::deltanet][1] = {"near", 1.02, InjectedFault::none, 0.9};
  EXPECT_EQ(tuned().choice.variant, "near");
  EXPECT_EQ(saved().passes.at({128, 0}).ms, 2.9);
}

TEST_F(Tuning, LongPassesAreJudgedUnderSustainedLoad) {
  script.plants[Operation::deltanet][1].vice = InjectedFault::slow_when_sustained;
  options.keys.push_back({Operation::deltanet, 8192});
  EXPECT_EQ(tuned().choice.variant, "quick");
  EXPECT_EQ(saved().entries.at(options.keys[1]).decision, "lost_in_model");
  EXPECT_EQ(saved().passes.at({8192, 0}).load, (Load{1500, 100}));
}

TEST_F(Tuning, AttentionHasAWinnerForEachBucketOfContext) {
  script.plants[Operation::attention] = {{"default", 1.0},
                                         {"quick", 0.8, InjectedFault::slow_after_a_context}};
  options.keys = {{Operation::attention, 32}, {Operation::attention, 32, middle_context}};
  EXPECT_EQ(tuned(options.keys[0]).choice.variant, "quick");
  EXPECT_EQ(saved().entries.at(options.keys[1]).choice.variant, "default");
  EXPECT_FALSE(has_journal());
}

TEST_F(Tuning, WinnersForManySequencesAreConfirmedInAStepOfThatMany) {
  script.plants[Operation::head] = {{"default", 1.0}, {"wrong", 0.5, InjectedFault::wrong_in_model}};
  options.keys = {{Operation::deltanet, 1, 0, {}, 64}, {Operation::head, 64}};
  const Entry entry = tuned(options.keys[0]);
  EXPECT_EQ(entry.choice.variant, "quick");
  EXPECT_TRUE(entry.confirmed);
  EXPECT_EQ(saved().entries.at(options.keys[1]).rejected, (Counts{{"wrong", 1}}));
  EXPECT_EQ(saved().passes.at({1, 1024, "", 64}).ms, 3.8);
  EXPECT_FALSE(has_journal());
}

}  // namespace
}  // namespace deltatune
