#include "runtime/sampling/sampler.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <set>

#include "runtime/sampling/uniform.hpp"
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

// The tokens come from the sampler of version 0.1.0. Every logit ties with about fifteen others.
TEST(Sampler, DrawsWhatTheFirstReleaseDrew) {
  std::vector<float> logits(1000);
  for (unsigned i = 0; i < logits.size(); ++i) logits[i] = static_cast<float>(i * 2654435761U >> 26) / 8 - 4;
  const std::vector<std::pair<Sampling, std::vector<Token>>> released{
      {{1, 0, 1, 1}, {760, 419, 631, 377, 186, 558, 430, 537}},
      {{0.7F, 20, 1, 2}, {665, 720, 288, 144, 343, 432, 199, 199}},
      {{0.7F, 20, 0.8F, 3}, {720, 720, 898, 809, 55, 432, 665, 953}},
      {{1, 0, 0.95F, 4}, {828, 388, 63, 27, 872, 173, 220, 262}},
      {{2, 600, 1, 0x123456789abcdef}, {754, 673, 152, 59, 940, 600, 587, 910}},
      {{1.5F, 1000, 1, 6}, {804, 647, 139, 150, 673, 728, 634, 186}},
      {{1.5F, 999, 0.5F, 7}, {982, 885, 385, 254, 71, 495, 199, 953}}};
  for (const auto& [sampling, tokens] : released)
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
  const Drawn drawn =
      Sampler({.sampling = {0.5F}, .allowed_tokens = {0}, .top_log_probabilities = 5}, {}, 3).draw(logits, 0);
  const auto is = [&](Token token) {
    return testing::FieldsAre(token, testing::FloatNear(logits[token], 1e-6F));
  };
  EXPECT_THAT((TokenProbability{drawn.token, drawn.log_probability}), is(0));
  EXPECT_THAT(drawn.likeliest, ElementsAre(is(1), is(2), is(0)));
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

TEST(UniformDraws, AreThoseOfTheStandardLibrary) {
  std::vector<Ticket> tickets;
  std::vector<double> expected;
  for (int count = 0; count < 40; ++count) {
    EXPECT_EQ(uniform_draws(tickets), expected);
    expected.push_back(uniform_draw(tickets.emplace_back(Ticket{count * 0x9e3779b97f4a7c15, count * 1001})));
  }
}

}  // namespace
}  // namespace deltatune
