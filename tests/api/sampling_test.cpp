#include <cmath>
#include <set>

#include "tests/api/models.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/reference/expected.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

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

TEST(Generation, SaysWhyItEnded) {
  const Sequence prompt = prefilled(on_cpu(tiny_model), {1, 2, 3}, 6);
  const auto ending = [&](const CompletionOptions& options) {
    Sequence sequence = prompt.fork();
    const Completion completion = sequence.complete(options);
    return std::tuple(completion.stop_reason, static_cast<int>(completion.tokens.size()), sequence.length());
  };
  const Decoding only_ends{.allowed_tokens = {1000}};
  EXPECT_EQ(ending({.decoding = only_ends}), std::tuple(StopReason::end_token, 1, 4));
  EXPECT_EQ(ending({.decoding = only_ends, .ignore_end_tokens = true}),
            std::tuple(StopReason::capacity, 4, 6));
  EXPECT_EQ(ending({.max_tokens = 3}), std::tuple(StopReason::limit, 3, 6));
  EXPECT_EQ(ending({.max_tokens = 0}), std::tuple(StopReason::limit, 0, 3));
  EXPECT_EQ(ending({.on_token = [](const GeneratedToken&) { return false; }}),
            std::tuple(StopReason::callback, 1, 4));
}

TEST(Generation, ReportsTheModelsOwnLogProbabilitiesIfAsked) {
  Sequence sequence = prefilled(on_cpu(tiny_model), {1, 2, 3});
  const Completion completion = sequence.fork().complete(
      {.max_tokens = 5, .decoding = {.sampling = {.temperature = 2}, .top_log_probabilities = 2}});
  EXPECT_EQ(completion.likeliest.at(0).at(0).token, sequence.next_token());
  EXPECT_LE(relative_distance(completion.log_probabilities, sequence.score(completion.tokens)), 1e-4);
  const auto has_none = [](const GeneratedToken& next) { return std::isnan(next.log_probability); };
  const Completion plain = sequence.complete({.max_tokens = 2, .on_token = has_none});
  EXPECT_EQ(plain.tokens.size(), 2);
  EXPECT_TRUE(plain.log_probabilities.empty());
}

TEST(Generation, TheRepetitionPenaltyKnowsEveryTokenHoweverItCame) {
  const Model model = on_cpu(tiny_model);
  const std::vector<Token> ids = expected_cases(tiny_model)[6].ids;
  const CompletionOptions penalised{.max_tokens = 12, .decoding = {.repetition_penalty = 100}};
  const std::vector<Token> expected = prefilled(model, ids).complete(penalised).tokens;
  Sequence forgetful = prefilled(model, ids);
  ASSERT_NE(forgetful.complete({.max_tokens = 12, .decoding = {.presence_penalty = 100}}).tokens, expected);

  Sequence sequence = prefilled(model, expected);
  sequence.reset();
  sequence.score({ids.begin(), ids.begin() + 50});
  model.append_each({&sequence}, {{ids.begin() + 50, ids.end()}});
  std::vector<Token> tokens = sequence.complete({.max_tokens = 4, .decoding = penalised.decoding}).tokens;
  const Sandbox box;
  sequence.fork().save(box.path("state"));
  forgetful.restore(box.path("state"));
  for (const Token token : forgetful.complete({.max_tokens = 8, .decoding = penalised.decoding}).tokens) {
    tokens.push_back(token);
  }
  EXPECT_EQ(tokens, expected);
}

TEST(Generation, AVersion1StateHasNoTokensToPenalise) {
  Sequence sequence = prefilled(on_cpu(odd_model), {1});
  sequence.restore(DELTATUNE_TEST_DATA "/states/version-1.safetensors");
  const Token best = sequence.next_token();
  sequence.append({best});
  sequence.restore(DELTATUNE_TEST_DATA "/states/version-1.safetensors");
  EXPECT_EQ(sequence.complete({.max_tokens = 1, .decoding = {.repetition_penalty = 1e6F}}).tokens,
            std::vector{best});
}

TEST(Generation, WithoutATokenizerUsesTheConfigsEndToken) {
  const Model model = on_cpu(odd_model);
  EXPECT_TRUE(refuses([&] { (void)model.encode("text"); }, {"tokenizer.json"}));
  EXPECT_EQ(prefilled(model, {1}).generate(5000, {.temperature = 1e6F}).back(), 100);
}

}  // namespace
}  // namespace deltatune
