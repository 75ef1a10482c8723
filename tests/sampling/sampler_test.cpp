#include "runtime/sampling/sampler.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <set>

#include "kernels/sampling/philox.hpp"
#include "tests/harness/failure.hpp"

namespace deltatune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr float infinity = std::numeric_limits<float>::infinity();

/// The tokens that come up in many draws.
std::set<Token> support_of(const Decoding& decoding, const std::vector<float>& logits) {
  const Sampler sampler(decoding, {}, static_cast<int>(logits.size()));
  std::set<Token> tokens;
  for (int position = 0; position < 300; ++position) tokens.insert(sampler.draw(logits, position).token);
  return tokens;
}

std::vector<Token> generated_by(Sampler sampler, const std::vector<float>& logits, int count) {
  std::vector<Token> tokens;
  for (int position = 0; position < count; ++position)
    sampler.add_generated(tokens.emplace_back(sampler.draw(logits, position).token));
  return tokens;
}

// Recorded, so that a change to what a seed draws cannot pass unnoticed. Every logit ties with about fifteen
// others.
TEST(Sampler, DrawsTheSameForASeedInEveryBuild) {
  std::vector<float> logits(1000);
  for (unsigned i = 0; i < logits.size(); ++i) logits[i] = static_cast<float>(i * 2654435761U >> 26) / 8 - 4;
  const std::vector<std::pair<Sampling, std::vector<Token>>> recorded{
      {{1, 0, 1, 1}, {896, 673, 254, 757, 254, 161, 444, 485}},
      {{0.7F, 20, 1, 2}, {576, 144, 720, 288, 199, 110, 55, 432}},
      {{0.7F, 20, 0.8F, 3}, {199, 754, 288, 898, 144, 521, 199, 144}},
      {{1, 0, 0.95F, 4}, {909, 110, 165, 218, 364, 846, 207, 244}},
      {{2, 600, 1, 0x123456789abcdef}, {917, 430, 936, 142, 443, 927, 660, 312}},
      {{1.5F, 1000, 1, 6}, {245, 76, 21, 618, 809, 550, 393, 728}},
      {{1.5F, 999, 0.5F, 7}, {343, 118, 325, 351, 317, 817, 165, 461}}};
  for (const auto& [sampling, tokens] : recorded)
    EXPECT_EQ(generated_by({{sampling}, {}, 1000}, logits, 8), tokens) << "seed " << sampling.seed;
}

TEST(Sampler, GreedyTakesTheLowestIdOfATieAndNoPadding) {
  EXPECT_THAT(generated_by({{}, {}, 3}, {1, 2, 2, 9}, 1), ElementsAre(1));
  EXPECT_THAT(generated_by({{{5, 1}}, {}, 3}, {1, 2, 2, 9}, 2), ElementsAre(1, 1));
}

TEST(Sampler, ACutSamplesUnlessTheTemperatureIsGivenAsZero) {
  const std::vector<float> logits{std::log(0.2F), std::log(0.4F), std::log(0.1F), std::log(0.3F)};
  EXPECT_THAT(support_of({.sampling = {.top_k = 2}}, logits), ElementsAre(1, 3));
  EXPECT_THAT(support_of({.sampling = {.top_p = 0.6F}}, logits), ElementsAre(1, 3));
  EXPECT_THAT(support_of({.min_p = 0.6F}, logits), ElementsAre(1, 3));
  EXPECT_THAT(support_of({.sampling = {.temperature = 0, .top_k = 2}}, logits), ElementsAre(1));
}

TEST(Sampler, MinPFollowsTheTemperatureAndTopP) {
  const std::vector<float> logits{std::log(0.2F), std::log(0.4F), std::log(0.1F), std::log(0.3F)};
  EXPECT_THAT(support_of({.sampling = {1}, .min_p = 0.6F}, logits), ElementsAre(1, 3));
  EXPECT_THAT(support_of({.sampling = {2}, .min_p = 0.6F}, logits), ElementsAre(0, 1, 3));
  EXPECT_THAT(support_of({.sampling = {1}, .min_p = 1}, logits), ElementsAre(1));
  // Of what min-p leaves, token 1 alone would reach this top-p.
  EXPECT_THAT(support_of({.sampling = {1, 0, 0.5F}, .min_p = 0.6F}, logits), ElementsAre(1, 3));
}

TEST(Sampler, PresenceAndFrequencyCountOnlyGeneratedTokens) {
  const std::vector<Token> prompt{0, 0};
  EXPECT_THAT(generated_by({{.presence_penalty = 1.5F}, prompt, 3}, {3, 2, 0}, 4), ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(generated_by({{.frequency_penalty = 1}, prompt, 3}, {3, 1.5F, 0.7F}, 6),
              ElementsAre(0, 0, 1, 0, 2, 1));
}

TEST(Sampler, RepetitionCountsThePromptOnceAndComesBeforeTheBias) {
  const std::vector<Token> prompt{0, 0, 7};
  EXPECT_THAT(generated_by({{.repetition_penalty = 2}, prompt, 3}, {4, 3, 1.7F}, 3), ElementsAre(1, 0, 0));
  EXPECT_THAT(generated_by({{.repetition_penalty = 2}, prompt, 2}, {-1, -1.5F}, 2), ElementsAre(1, 0));
  EXPECT_THAT(generated_by({{.repetition_penalty = 2, .logit_bias = {{0, 1.5F}}}, prompt, 2}, {4, 3}, 2),
              ElementsAre(0, 0));
}

TEST(Sampler, HugePenaltiesLeaveATokenAndLiftNoBan) {
  const std::vector<float> logits{5, 5, 1, -2};
  for (const float penalty : {1e38F, 3e38F, -3e38F}) {
    const Decoding decoding{.sampling = {1, 3, 0.9F},
                            .repetition_penalty = 3e38F,
                            .presence_penalty = penalty,
                            .frequency_penalty = penalty,
                            .logit_bias = {{1, -infinity}},
                            .allowed_tokens = {1, 2, 3}};
    const std::vector<Token> tokens = generated_by({decoding, {}, 4}, logits, 20);
    EXPECT_THAT(tokens, testing::Each(testing::AnyOf(2, 3)));
    EXPECT_EQ(tokens[0] == tokens[1], penalty < 0);
  }
}

TEST(Sampler, ReportsTheModelsOwnProbabilities) {
  const std::vector<float> logits{std::log(0.1F), std::log(0.3F), std::log(0.2F), std::log(0.4F)};
  const SampledToken sampled =
      Sampler({.sampling = {0.5F}, .allowed_tokens = {0}, .top_log_probabilities = 5}, {}, 3).draw(logits, 0);
  const auto is = [&](Token token) {
    return testing::FieldsAre(token, testing::FloatNear(logits[token], 1e-6F));
  };
  EXPECT_THAT((TokenProbability{sampled.token, sampled.log_probability}), is(0));
  EXPECT_THAT(sampled.likeliest, ElementsAre(is(1), is(2), is(0)));
}

TEST(Sampler, TakesTheBestTokenOnlyIfNothingCanChangeIt) {
  const auto takes_best = [](const Decoding& decoding) {
    return Sampler(decoding, {}, 4).takes_best_token();
  };
  EXPECT_TRUE(takes_best({}));
  EXPECT_TRUE(takes_best({.sampling = {1, 1, 0.5F}, .min_p = 0.5F}));
  for (const Decoding& decoding : std::vector<Decoding>{{.sampling = {1}},
                                                        {.repetition_penalty = 2},
                                                        {.presence_penalty = 1},
                                                        {.frequency_penalty = 1},
                                                        {.logit_bias = {{0, 1}}},
                                                        {.allowed_tokens = {0}},
                                                        {.top_log_probabilities = 1}}) {
    EXPECT_FALSE(takes_best(decoding));
  }
}

TEST(Sampler, RefusesValuesOutOfRange) {
  const std::vector<std::pair<Decoding, std::string>> refusals{
      {{.sampling = {-1}}, "the temperature is -1; give a positive number, or 0 for greedy"},
      {{.sampling = {1, -2}}, "top-k is -2; give a positive number, or 0 for all"},
      {{.sampling = {1, 0, 0}}, "top-p is 0; give a number above 0 and up to 1"},
      {{.min_p = 1.5F}, "min-p is 1.5"},
      {{.min_p = NAN}, "min-p is nan"},
      {{.repetition_penalty = 0}, "the repetition penalty is 0"},
      {{.presence_penalty = infinity}, "the presence penalty is inf"},
      {{.frequency_penalty = NAN}, "the frequency penalty is nan"},
      {{.logit_bias = {{2, 1}}}, "token 2 is in the logit bias; give ids from 0 to 1"},
      {{.logit_bias = {{1, infinity}}}, "the bias of token 1 is inf"},
      {{.logit_bias = {{1, NAN}}}, "the bias of token 1 is nan"},
      {{.logit_bias = {{0, -infinity}, {1, -infinity}}}, "bans every allowed token"},
      {{.logit_bias = {{1, -infinity}}, .allowed_tokens = {1, 1}}, "bans every allowed token"},
      {{.allowed_tokens = {-1}}, "token -1 is in the allowed tokens"},
      {{.top_log_probabilities = -1}, "the top -1 log-probabilities"},
      {{.top_log_probabilities = 257}, "ask for 0 to 256"}};
  for (const auto& refusal : refusals)
    EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { return Sampler(refusal.first, {}, 2); }),
                HasSubstr(refusal.second));
}

// The known answers that Random123 publishes.
TEST(Philox, GivesThePublishedBlocks) {
  EXPECT_THAT(kernels::philox({}, 0).words, ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(kernels::philox({{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}}, 0x299f31d0a4093822).words,
              ElementsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

}  // namespace
}  // namespace deltatune
