#include <cmath>
#include <set>

#include "runtime/api/sampler.hpp"
#include "tests/api/models.hpp"
#include "tests/reference/expected.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

/// Of tokens whose probabilities at temperature 1 are 0.1, 0.4, 0.2 and 0.3.
void expect_shares(const Sampling& sampling, const std::vector<double>& shares) {
  constexpr int draws = 4000;
  const std::vector<float> logits{std::log(1.0F), std::log(4.0F), std::log(2.0F), std::log(3.0F)};
  std::vector<double> counts(logits.size());
  for (int position = 0; position < draws; ++position) ++counts.at(sample(logits, sampling, position));
  for (std::size_t i = 0; i < counts.size(); ++i) {
    EXPECT_NEAR(counts[i] / draws, shares[i], 4 * std::sqrt(shares[i] * (1 - shares[i]) / draws)) << i;
  }
}

TEST(Sampling, DrawsInProportion) {
  expect_shares({.temperature = 1}, {0.1, 0.4, 0.2, 0.3});
  expect_shares({.temperature = 0.5F}, {1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0});
  expect_shares({.temperature = 1e-38F}, {0, 1, 0, 0});
  expect_shares({.temperature = 1, .top_k = 2}, {0, 4 / 7.0, 0, 3 / 7.0});
  expect_shares({.temperature = 1, .top_k = 9, .top_p = 0.75F}, {0, 4 / 9.0, 2 / 9.0, 3 / 9.0});
  expect_shares({.temperature = 1, .top_k = 2, .top_p = 0.5F}, {0, 1, 0, 0});
}

TEST(Sampling, RefusesValuesOutOfRange) {
  EXPECT_TRUE(refuses([] { check_sampling({.temperature = NAN}); }, {"temperature"}));
  EXPECT_TRUE(refuses([] { check_sampling({.top_k = -1}); }, {"top-k"}));
  for (const float p : {0.0F, 1.5F, NAN})
    EXPECT_TRUE(refuses([&] { check_sampling({.top_p = p}); }, {"top-p"}));
}

TEST(Generation, RepeatsForASeedHoweverItIsSplit) {
  const Sequence prompt = prefilled(on_cpu(tiny_model), {1, 2, 3});
  const Sampling sampling{.temperature = 1, .seed = 7};
  Sequence split = prompt.fork();
  std::vector<Token> tokens = split.generate(3, sampling);
  for (const Token token : split.generate(5, sampling)) tokens.push_back(token);
  EXPECT_EQ(prompt.fork().generate(8, sampling), tokens);
  EXPECT_NE(prompt.fork().generate(8, {.temperature = 1, .seed = 7 + (1ULL << 32)}), tokens);
}

TEST(Generation, NeverGivesPaddingAndStopsAtBothEndTokens) {
  const Model model = on_cpu(tiny_model);
  const Sequence prompt = prefilled(model, {1, 2, 3});
  std::set<Token> seen;
  for (Sampling flat{.temperature = 1e6F}; flat.seed < 10000; ++flat.seed) {
    const Token token = prompt.next_token(flat);
    if (!seen.insert(token).second || token < 1000) continue;
    std::string text;
    const auto tokens = prompt.fork().generate(2, flat, [&](Token /*token*/, std::string_view piece) {
      text += piece;
      return true;
    });
    const bool is_im_start = token == 1001;
    EXPECT_EQ(tokens.size(), is_im_start ? 2 : 1);
    EXPECT_EQ(text.empty(), !is_im_start);
  }
  EXPECT_EQ(*seen.rbegin(), 1002);
  EXPECT_TRUE(seen.contains(1000) && seen.contains(1001));
}

TEST(Generation, StreamsTheTextThatDecodeGives) {
  const Model model = on_cpu(tiny_model);
  std::string text;
  const auto tokens =
      prefilled(model, {1}).generate(60, {.temperature = 1e6F}, [&](Token, std::string_view piece) {
        text += piece;
        return true;
      });
  ASSERT_EQ(tokens.size(), 60);
  EXPECT_EQ(text, model.decode(tokens));
}

TEST(Generation, StopsWhenAskedAndWhenFull) {
  const ExpectedCase expected = expected_cases(tiny_model)[1];
  Sequence sequence = prefilled(on_cpu(tiny_model), expected.ids, 5);
  EXPECT_EQ(sequence.generate(9, {}, [](Token, std::string_view) { return false; }),
            std::vector{expected.greedy_ids[0]});
  EXPECT_EQ(sequence.generate(9), (std::vector{expected.greedy_ids[1], expected.greedy_ids[2]}));
  EXPECT_EQ(sequence.length(), 5);
}

TEST(Generation, WithoutATokenizerUsesTheConfigsEndToken) {
  const Model model = on_cpu(odd_model);
  EXPECT_TRUE(refuses([&] { (void)model.encode("text"); }, {"tokenizer.json"}));
  EXPECT_EQ(prefilled(model, {1}).generate(5000, {.temperature = 1e6F}).back(), 100);
}

}  // namespace
}  // namespace deltatune
