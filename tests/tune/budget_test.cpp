#include "tests/harness/failure.hpp"
#include "tests/tune/tuning.hpp"
#include "tuner/model/tuning_state.hpp"

namespace deltatune {
namespace {

TEST_F(Tuning, SpendsABudgetOnTheHeaviestOperationAndGoesOnNextTime) {
  options.keys = {deltanet_key, mlp_up_key};
  options.budget_seconds = 1.5;
  script.plants[Operation::deltanet] = {{"default", 50.0}, {"quick", 40.0}};
  script.plants[Operation::mlp_up].push_back({"endless", 0.1, InjectedFault::hangs});
  EXPECT_EQ(run().unfinished, 2);
  EXPECT_EQ(saved().entries.size(), 1);
  EXPECT_EQ(saved().entries.at(deltanet_key).choice.variant, "quick");
  EXPECT_FALSE(saved().entries.at(deltanet_key).confirmed);

  options.budget_seconds.reset();
  script.plants[Operation::mlp_up].back().vice = InjectedFault::none;
  sandbox.write("log", "");
  EXPECT_EQ(tuned(mlp_up_key).choice.variant, "endless") << "the budget's end is no candidate's fault";
  EXPECT_TRUE(saved().entries.at(deltanet_key).confirmed);
  EXPECT_EQ(timings_of("deltanet"), 0);
  EXPECT_FALSE(has_journal());
}

TEST_F(Tuning, WaitsForAnotherTuneNoLongerThanItsBudget) {
  Process other([&](Channel& channel) {
    const Journal held(options.out.string() + ".journal", {});
    channel.send("locked");
    channel.receive(Clock::time_point::max());
  });
  ASSERT_EQ(other.channel().receive(Clock::now() + std::chrono::minutes(1)), "locked");
  options.budget_seconds = 0.2;
  EXPECT_EQ(run().unfinished, 1);
  EXPECT_TRUE(mentions(progress, "The budget ended before the other tune did"));
  EXPECT_EQ(timings_of(""), 0);
  EXPECT_TRUE(has_journal()) << "it is the other's";
}

TEST_F(Tuning, LeavesAFileThatHasOnlyTheJournalsName) {
  sandbox.write("profile.json.journal", "my notes");
  EXPECT_TRUE(mentions(failure_of(ErrorKind::bad_input, [&] { run(); }), "profile.json.journal"));
  EXPECT_EQ(sandbox.read("profile.json.journal"), "my notes");

  sandbox.write("profile.json.journal", "{\"format_v");
  EXPECT_EQ(run().measured, 1) << "a journal whose header was cut off is still one";
}

/// DeltaNet is tuned first, and one slow candidate uses up its share of the budget, as many entries of
/// similar weight follow it.
class HurriedTuning : public Tuning {
 protected:
  HurriedTuning() {
    options.budget_seconds = 8;
    for (int tokens = 120; tokens < 136; ++tokens) options.keys.push_back({Operation::mlp_up, tokens});
    script.plants[Operation::mlp_up] = {{"default", 0.7}};
    script.plants[Operation::deltanet] = {{"default", 1.0},
                                          {.variant = "quick", .ms = 0.8, .knobs = {{"chunk", 16}}},
                                          {"dawdler", 2.0, InjectedFault::dawdles},
                                          {.variant = "quick", .ms = 0.5, .knobs = {{"chunk", 32}}}};
  }

  FakeCandidate& latecomer() { return script.plants[Operation::deltanet].back(); }
};

TEST_F(HurriedTuning, ComesBackWithTheTimeThatIsLeft) {
  EXPECT_EQ(run().unfinished, 0);
  const Entry entry = saved().entries.at(deltanet_key);
  EXPECT_EQ(describe(entry.choice), "quick chunk=32");
  EXPECT_TRUE(entry.confirmed);
  EXPECT_EQ(timings_of("deltanet/128 dawdler"), 1);
  EXPECT_FALSE(has_journal());
}

TEST_F(HurriedTuning, KeepsAConfirmedWinnerOverOneThatThereWasNoTimeToConfirm) {
  latecomer().vice = InjectedFault::hangs_in_model;
  EXPECT_EQ(run().unfinished, 1);
  const Entry entry = saved().entries.at(deltanet_key);
  EXPECT_EQ(describe(entry.choice), "quick chunk=16");
  EXPECT_TRUE(entry.confirmed);

  options.budget_seconds.reset();
  latecomer().vice = InjectedFault::none;
  sandbox.write("log", "");
  EXPECT_EQ(describe(tuned().choice), "quick chunk=32");
  EXPECT_EQ(timings_of("deltanet"), 0) << "the journal has what was measured of it";
}

TEST_F(HurriedTuning, RemembersARaceFromTheFirstRound) {
  options.keys.push_back({Operation::deltanet, 512});
  std::vector<FakeCandidate>& plants = script.plants[Operation::deltanet];
  plants[0].ms = 4;  // The same weight, now that it is taken at 512 tokens.
  plants[1] = {
      .variant = "quick", .ms = 0.1, .vice = InjectedFault::not_repeatable_at_512, .knobs = {{"chunk", 16}}};
  EXPECT_EQ(describe(tuned().choice), "quick chunk=32");
}

TEST(TuningState, StartsASearchFromItsOwnEarlierWinnerAndThenItsNeighbours) {
  TuningState tuning_state;
  for (const int tokens : {1, 32, 128, 512, 1024}) {
    tuning_state.entries[{Operation::deltanet, tokens}].choice.variant = std::to_string(tokens);
  }
  tuning_state.entries[mlp_up_key].choice.variant = "another operation's";
  const auto starts_at = [&](int tokens) {
    std::vector<std::string> names;
    for (const Choice& choice : tuning_state.winners_around({Operation::deltanet, tokens}))
      names.push_back(choice.variant);
    return names;
  };
  using Names = std::vector<std::string>;
  EXPECT_EQ(starts_at(128), (Names{"128", "32", "512"}));
  EXPECT_EQ(starts_at(2048), Names{"1024"});
}

}  // namespace
}  // namespace deltatune
