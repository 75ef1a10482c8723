#include <gmock/gmock.h>

#include <random>

#include "runtime/serve/speculation.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<Token> looked_up(const std::vector<Token>& tokens, int most) {
  return LookupDrafter().propose(Ids(tokens).first(tokens.size() - 1), tokens.back(), most).tokens;
}

TEST(Lookup, FollowsTheLongestMatchAndThenTheLatest) {
  EXPECT_THAT(looked_up({1, 2, 3, 10, 11, 9, 2, 3, 20, 21, 1, 2, 3}, 2), ElementsAre(10, 11));
  EXPECT_THAT(looked_up({2, 3, 10, 11, 2, 3, 20, 21, 2, 3}, 2), ElementsAre(20, 21));
}

TEST(Lookup, NeedsTwoTokensToMatch) {
  EXPECT_THAT(looked_up({3, 10, 11, 3}, 2), IsEmpty());
  EXPECT_THAT(looked_up({3}, 2), IsEmpty());
}

TEST(Lookup, GoesOnWithARepeatingPattern) {
  EXPECT_THAT(looked_up({7, 1, 2, 1, 2}, 5), ElementsAre(1, 2, 1, 2, 1));
  EXPECT_THAT(looked_up({4, 4, 4}, 3), ElementsAre(4, 4, 4));
}

TEST(DraftOption, IsReadAsPeopleTypeIt) {
  EXPECT_TRUE(DraftOption::parse("Auto").is_auto);
  EXPECT_FALSE(DraftOption::parse("off").is_auto || DraftOption::parse("off").fixed);
  EXPECT_EQ(DraftOption::parse("MTP:3").fixed.value().depth, 3);
  EXPECT_EQ(DraftOption::parse("lookup:7").fixed.value().drafter, DrafterKind::lookup);
  for (const char* text : {"mtp", "mtp:0", "lookup:8", "mtp:2x", "ngram:2"})
    EXPECT_TRUE(refuses([&] { DraftOption::parse(text); }, {text, "lookup:N", "1 to 7"}));
}

/// Made-up costs, in steps.
constexpr std::array<double, 4> cost_of_depth{1, 1.25, 1.35, 1.45};

DraftPolicy mtp_policy() {
  std::vector<RoundCost> costs;
  for (const int sequences : {1, 8}) {
    for (int depth = 1; depth <= 3; ++depth)
      costs.push_back({{sequences, DrafterKind::mtp, depth}, cost_of_depth.at(depth), 1});
  }
  return DraftPolicy(costs);
}

/// Decodes with a drafter that is right at the rate `acceptance(token)`. Gives the cost of a token.
double cost_of_decoding(int tokens, const std::function<double(int)>& acceptance) {
  std::mt19937 random(1);
  Speculation speculation;
  const Token right = 1, wrong = 0;
  double cost = 0;
  int done = 0;
  while (done < tokens) {
    BatchEntry entry{nullptr, {&right, 1}};
    add_drafts(mtp_policy(), std::array{Drafting{&speculation, &entry, {}, most_drafts}});
    cost += cost_of_depth.at(entry.draft.count);
    for (Token& draft : entry.draft.tokens)
      draft = std::bernoulli_distribution(acceptance(done))(random) ? right : wrong;
    entry.after_drafts.resize(entry.draft.count);
    speculation.after_pass(entry);
    const auto accepted = std::ranges::find(entry.draft.tokens, wrong) - entry.draft.tokens.begin();
    for (int i = 0; i <= accepted; ++i, ++done) speculation.drafter(DrafterKind::mtp).hear(right);
  }
  return cost / done;
}

TEST(AutoDrafts, CostLittleWhereNoneIsAccepted) {
  EXPECT_LT(cost_of_decoding(128, [](int) { return 0; }), 1.03);
  EXPECT_LT(cost_of_decoding(4000, [](int) { return 0; }), 1.02);
}

TEST(AutoDrafts, GoDeepWhereMostAreAccepted) {
  const double deepest = cost_of_depth[3] / (1 + 0.9 + 0.81 + 0.729);
  EXPECT_NEAR(cost_of_decoding(4000, [](int) { return 0.9; }), deepest, 0.02);
}

TEST(AutoDrafts, ComeBackWhenTheTextChanges) {
  EXPECT_LT(cost_of_decoding(2000, [](int token) { return token < 1000 ? 0 : 0.9; }), 0.75);
}

TEST(AutoDrafts, AreNoneForMoreSequencesThanHaveCosts) {
  EXPECT_EQ(mtp_policy().rounds_for(2).front().kind.sequences, 8);
  EXPECT_TRUE(mtp_policy().rounds_for(64).empty());
  EXPECT_TRUE(mtp_policy().gains_from_mtp());
  EXPECT_FALSE(DraftPolicy({{{1, DrafterKind::mtp, 1}, 1.7, 1}}).gains_from_mtp());
}

}  // namespace
}  // namespace deltatune
