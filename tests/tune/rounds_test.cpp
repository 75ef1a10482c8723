#include "runtime/profile/lookup.hpp"
#include "tests/tune/tuning.hpp"

namespace deltatune {
namespace {

class RoundTuning : public Tuning {
 protected:
  RoundTuning() { options.rounds = options.has_mtp_block = true; }
};

TEST_F(RoundTuning, KeepsEachRoundsCostForAsManySequencesAsFit) {
  script.most_sequences = 4;
  run();
  const std::vector<RoundCost> costs =
      find_profile(options.out, script.device, options.shape, {}).rounds_of(options.shape, {});
  ASSERT_EQ(costs.size(), 3 * 7);
  EXPECT_EQ(costs.back().kind, (RoundKind{4, DrafterKind::lookup, 7}));
  EXPECT_EQ(costs[2].kind, (RoundKind{1, DrafterKind::mtp, 3}));
  EXPECT_EQ(std::pair(costs[2].ms, costs[2].step_ms), std::pair(1.3, 1.0));
  EXPECT_TRUE(mentions(progress, "no drafts for 8 or more sequences"));
  EXPECT_TRUE(mentions(sandbox.run({"deltatune", "profile", "show", options.out}).out, "mtp:3"));
  EXPECT_FALSE(has_journal());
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
