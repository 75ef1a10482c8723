#include "runtime/profile/lookup.hpp"
#include "tests/tune/tuning.hpp"

namespace deltatune {
namespace {

class RoundTuning : public Tuning {
 protected:
  RoundTuning() {
    options.rounds = options.has_mtp_block = true;
    options.keys = {{Operation::deltanet, 1, 0, {}, 8}};  // As in any full tune, a step is among them.
  }
};

TEST_F(RoundTuning, KeepsEachRoundsCostForAsManySequencesAsFit) {
  script.most_sequences = 4;
  run();
  const std::vector<RoundCost> costs = saved().rounds.at("");
  ASSERT_EQ(costs.size(), 3 * 7);
  EXPECT_EQ(costs.back().kind, (RoundKind{4, DrafterKind::lookup, 7}));
  EXPECT_EQ(costs[2].kind, (RoundKind{1, DrafterKind::mtp, 3}));
  EXPECT_EQ(std::pair(costs[2].ms, costs[2].step_ms), std::pair(1.3, 1.0));
  EXPECT_TRUE(mentions(progress, "no drafts for 8 or more sequences"));
  EXPECT_TRUE(mentions(sandbox.run({"deltatune", "profile", "show", options.out}).out, "mtp:3"));
  EXPECT_FALSE(has_journal());
}

TEST_F(RoundTuning, ServeOnlyTheWeightsThatTheyWereMeasuredOn) {
  const RoundCosts rounds{{"", {{{1, DrafterKind::mtp, 2}, 1.5, 1}}}};
  save_profile(options.out, {card_of(script.device), {}, {{.shape = options.shape, .rounds = rounds}}});
  const FoundProfile found = find_profile(options.out, script.device, options.shape, {});
  EXPECT_EQ(found.rounds_of(options.shape, {}).at(0).ms, 1.5);
  EXPECT_TRUE(found.rounds_of(options.shape, {.kv_bits = 8}).empty());
  EXPECT_TRUE(found.rounds_of(released_shape("0.8B:Q8_0").value(), {}).empty());
}

TEST_F(RoundTuning, AddsThemToACurrentProfileOnceAndReplacesThemWithItsEntries) {
  options.rounds = false;
  run();
  EXPECT_TRUE(saved().rounds.empty());
  options.rounds = true;
  run();
  EXPECT_EQ(saved().rounds.at("").size(), 5 * 7);
  options.has_mtp_block = false;
  run();
  EXPECT_EQ(saved().rounds.at("").size(), 5 * 7);
  options.again = true;
  run();
  EXPECT_EQ(saved().rounds.at("").size(), 5 * 3);
}

}  // namespace
}  // namespace deltatune
