// What a tune leaves in the profile when something fails, or when it has less to go on than the one before.
#include "tests/tune/tuning.hpp"

namespace deltatune {
namespace {

constexpr Key longer_key{Operation::deltanet, 512};

class Storing : public Tuning {
 protected:
  FakeCandidate& quick() { return script.plants[Operation::deltanet][1]; }
  [[nodiscard]] std::string saved_variant(const Key& key) const {
    return saved().entries.at(key).choice.variant;
  }
};

TEST_F(Storing, AChoiceThatFailsInThePassOfAnotherSizeIsNotSaved) {
  quick().vice = InjectedFault::wrong_in_a_pass_of_512;
  options.keys = {deltanet_key, mlp_up_key, {Operation::mlp_up, 512}};
  EXPECT_EQ(tuned().rejected, (Counts{{"wrong", 1}}));
  EXPECT_EQ(saved_variant(deltanet_key), "default");
  EXPECT_EQ(saved_variant(mlp_up_key), "quick");
  EXPECT_EQ(saved_variant(options.keys[2]), "quick");
  EXPECT_EQ(saved().passes.at({128, 0}).ms, 2.5) << "it is timed again without that choice";
}

TEST_F(Storing, AStoredChoiceThatFailsInANewPlanIsSearchedAgain) {
  script.plants[Operation::deltanet].push_back({"second", 0.9});
  ASSERT_EQ(tuned().choice.variant, "quick");
  quick().vice = InjectedFault::wrong_in_a_pass_of_512;
  options.keys.push_back({Operation::mlp_up, 512});
  EXPECT_EQ(run().unfinished, 0);
  EXPECT_EQ(saved_variant(deltanet_key), "second");
}

TEST_F(Storing, NoSuspectIsSavedIfTheBudgetEndsBeforeTheCulpritIsFound) {
  quick().vice = InjectedFault::hangs_in_company;
  script.plants[Operation::mlp_up][1].vice = InjectedFault::wrong_in_model;
  options.keys.push_back(mlp_up_key);
  options.budget_seconds = 1.5;
  EXPECT_EQ(run().unfinished, 2);
  EXPECT_FALSE(std::filesystem::exists(options.out));
}

TEST_F(Storing, NothingIsSavedForASizeAtWhichTheDefaultsFail) {
  script.plants[Operation::mlp_up][0].vice = InjectedFault::wrong_in_model;
  EXPECT_EQ(run().failed, std::vector{deltanet_key});
  EXPECT_TRUE(mentions(warnings, "the default plan fails"));
  EXPECT_FALSE(std::filesystem::exists(options.out));
  EXPECT_FALSE(has_journal());
}

TEST_F(Storing, ACandidateThatIsWrongAtOneLengthWinsAtNone) {
  quick().vice = InjectedFault::wrong_at_512;
  options.keys = {deltanet_key, longer_key, {Operation::deltanet, 1024}};
  EXPECT_EQ(tuned().decision, "winner_was_wrong");
  for (const Key& key : options.keys) EXPECT_EQ(saved_variant(key), "default");
}

TEST_F(Storing, NorDoesItStayAtALengthThatWasNotAskedFor) {
  run();
  quick().vice = InjectedFault::wrong_at_512;
  options.keys = {longer_key};
  run();
  EXPECT_EQ(saved_variant(deltanet_key), "default");
  EXPECT_FALSE(saved().passes.contains({128, 0}));

  quick().vice = InjectedFault::none;
  options.keys = {deltanet_key};
  EXPECT_EQ(tuned().choice.variant, "quick") << "the default only held its place";
}

TEST_F(Storing, AnEntryGoesWhenNothingRunsCorrectlyAnyMore) {
  run();
  for (FakeCandidate& plant : script.plants[Operation::deltanet]) plant.vice = InjectedFault::wrong;
  options.again = true;
  EXPECT_EQ(run().failed, std::vector{deltanet_key});
  EXPECT_TRUE(saved().entries.at(deltanet_key).all_were_rejected());
  EXPECT_FALSE(saved().entries.at(deltanet_key).ms);
  EXPECT_TRUE(saved().passes.empty());

  for (FakeCandidate& plant : script.plants[Operation::deltanet]) plant.vice = InjectedFault::none;
  options.again = false;
  EXPECT_EQ(tuned().choice.variant, "quick");
}

TEST_F(Storing, AWinnerThatProvesWrongGoesEvenIfTheBudgetEndsItsSearch) {
  run();
  quick().vice = InjectedFault::wrong;
  script.plants[Operation::deltanet].push_back({"endless", 0.1, InjectedFault::hangs});
  options.budget_seconds = 1;
  EXPECT_EQ(tuned().choice.variant, "default");
}

TEST_F(Storing, ASearchThatWasCutShortLeavesTheWinnerOfAWholeOne) {
  script.plants[Operation::deltanet].push_back({"best", 0.85, InjectedFault::none, 0.5});
  ASSERT_EQ(tuned().choice.variant, "best");
  const std::string before = sandbox.read("profile.json");

  script.plants[Operation::deltanet].back().vice = InjectedFault::hangs_in_model;
  options.again = true;
  options.budget_seconds = 1;
  EXPECT_EQ(run().kept, 1);
  EXPECT_EQ(sandbox.read("profile.json"), before);

  options.budget_seconds.reset();
  std::filesystem::remove(options.out.string() + ".journal");
  script.model_fits = false;
  EXPECT_EQ(run().kept, 1) << "nor does one that the whole model could not confirm";
  EXPECT_EQ(sandbox.read("profile.json"), before);
}

TEST_F(Storing, TheStoredWinnerRacesInItsLayerHoweverItDoesAlone) {
  script.plants[Operation::deltanet].push_back({"best", 0.85, InjectedFault::none, 0.5});
  run();
  script.plants[Operation::deltanet].back().ms = 1.5;
  options.again = true;
  EXPECT_EQ(tuned().choice.variant, "best");
}

}  // namespace
}  // namespace deltatune
