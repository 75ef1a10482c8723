// Windows and `--against`, held against whole prompts run one by one.
#include "cli/run/score.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "tests/harness/sandbox.hpp"

namespace deltatune {
namespace {

constexpr const char* exact_model = DELTATUNE_TEST_DATA "/tiny-model";
constexpr const char* quantised_model = DELTATUNE_TEST_DATA "/tiny-gguf/tied-every-type.gguf";
constexpr const char* eleven_ids = "5,300,17,912,44,44,601,8,77,1000,230";
constexpr std::array<Token, 11> eleven{5, 300, 17, 912, 44, 44, 601, 8, 77, 1000, 230};

/// With windows of 5, where each token's context starts.
constexpr std::array<int, 11> context_starts{0, 0, 0, 0, 0, 3, 3, 3, 6, 6, 6};

Json scored(const ScoreRequest& request) {
  std::ostringstream out, notes;
  score_prompt(request, out, notes);
  return Json::parse(out.str());
}

ScoreRequest in_windows_of_five(const char* model) {
  return {{.model = model, .load = {.device = cpu}, .source = {.ids = eleven_ids}, .json = true}, 5};
}

/// The probabilities of what follows that token's context.
std::vector<double> prediction_of(const Model& model, int index) {
  Sequence sequence = model.start({.capacity = 8});
  sequence.append({eleven.begin() + context_starts.at(index), eleven.begin() + index});
  std::vector<double> shares;
  double total = 0;
  for (const double logit : sequence.logits()) total += shares.emplace_back(std::exp(logit));
  for (double& share : shares) share /= total;
  return shares;
}

TEST(ScoreCommand, GivesEachTokenHalfAWindowOfContext) {
  const Json scores = scored(in_windows_of_five(exact_model)).at("scores");
  const Model model(exact_model, {.device = cpu});
  ASSERT_EQ(scores.size(), eleven.size());
  EXPECT_TRUE(scores[0].is_null());
  for (int i = 1; i < std::ssize(eleven); ++i)
    EXPECT_NEAR(scores[i], std::log(prediction_of(model, i)[eleven.at(i)]), 1e-4) << i;
}

TEST(ScoreCommand, GivesTheDivergenceFromAnotherModelInAnyNumberOfRounds) {
  ScoreRequest request = in_windows_of_five(quantised_model);
  request.against = exact_model;
  const Model own(quantised_model, {.device = cpu}), reference(exact_model, {.device = cpu});
  request.held_logits = std::size_t{3} * own.info().vocabulary;
  const Json result = scored(request);
  const Json& against = result.at("against");

  double total = 0, agreements = 0;
  for (int i = 1; i < std::ssize(eleven); ++i) {
    const std::vector<double> p = prediction_of(reference, i), q = prediction_of(own, i);
    double kl = 0;
    for (std::size_t id = 0; id < p.size(); ++id) kl += p[id] * std::log(p[id] / q[id]);
    EXPECT_NEAR(against.at("kl_divergences")[i], kl, 1e-3 * kl) << i;
    EXPECT_NEAR(result.at("scores")[i], std::log(q[eleven.at(i)]), 1e-4) << i;
    EXPECT_NEAR(against.at("scores")[i], std::log(p[eleven.at(i)]), 1e-4) << i;
    total += kl;
    agreements += std::ranges::max_element(p) - p.begin() == std::ranges::max_element(q) - q.begin() ? 1 : 0;
  }
  EXPECT_NEAR(against.at("kl_divergence"), total / 10, 1e-4 * total);
  EXPECT_EQ(against.at("top1_agreement"), agreements / 10);
}

ProgramResult score(const std::string& model, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {"deltatune", "score", "--device", "cpu", "--model", model});
  return Sandbox().run(flags);
}

TEST(ScoreCommand, GivesEachSideItsOwnSettings) {
  const auto divergence = [](std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--ids", eleven_ids, "--against", exact_model, "--json"});
    const ProgramResult result = score(exact_model, flags);
    EXPECT_EQ(result.err, "");
    return Json::parse(result.out).at("against").at("kl_divergence").get<double>();
  };
  EXPECT_THAT(divergence({"--set", "kv_bits=8"}), testing::AllOf(testing::Gt(0), testing::Lt(1e-3)));
  EXPECT_EQ(divergence({"--set", "kv_bits=8", "--against-set", "kv_bits=8"}), 0);
}

TEST(ScoreCommand, TakesATextThatIsLongerThanTheContext) {
  Sandbox box;
  std::filesystem::copy(DELTATUNE_TEST_DATA "/odd-model", box.path("model"));
  Json config = Json::parse(box.read("model/config.json"));
  config["max_position_embeddings"] = 4;
  box.write("model/config.json", config.dump());
  const Json result = Json::parse(score(box.path("model"), {"--ids", "1,2,3,4,5", "--json"}).out);
  EXPECT_EQ(result.at("window"), 4);
  EXPECT_EQ(result.at("scores").size(), 5);
}

TEST(ScoreCommand, NamesBothWaysToFitALongText) {
  std::string ids = "1";
  while (ids.size() < 20000) ids += ",2";
  const ProgramResult result = score(exact_model, {"--ids", ids, "--max-memory", "12"});
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_THAT(result.err, testing::AllOf(testing::HasSubstr("kv_bits=8"), testing::HasSubstr("--window")));
}

TEST(ScoreCommand, RefusesWhatItCannotCompare) {
  const auto refusal = [](std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--ids", "1,2,3"});
    const ProgramResult result = score(exact_model, flags);
    EXPECT_EQ(result.exit_code, 2);
    return result.err;
  };
  using testing::HasSubstr;
  EXPECT_THAT(refusal({"--against", "0.8B"}), HasSubstr("share a vocabulary"));
  EXPECT_THAT(refusal({"--against", exact_model, "--against-set", "kv_bits=4"}), HasSubstr("kv_bits=8"));
  EXPECT_THAT(refusal({"--against-set", "kv_bits=8"}), HasSubstr("--against"));
  EXPECT_THAT(refusal({"--window", "1"}), HasSubstr("--window"));
  EXPECT_THAT(refusal({"--window", "9999999"}), HasSubstr("past the model's capacity"));
}

}  // namespace
}  // namespace deltatune
