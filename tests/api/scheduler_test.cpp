#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "runtime/reference/log_probability.hpp"
#include "tests/api/on_each_device.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

class Serving : public OnEachDevice {};

TEST_P(Serving, RequestsGetWhatEachGetsAlone) {
  Scheduler scheduler(*model, {.max_sequences = 5, .prompt_tokens_per_step = 50});
  std::vector<RequestHandle> requests;
  std::vector<std::string> streamed(7);
  for (std::string& text : streamed) {
    const auto collect = [&text](const GeneratedToken& next) { return text += next.text, true; };
    requests.push_back(scheduler.submit(cases[requests.size()].ids, {.max_tokens = 4,
                                                                     .decoding = {.top_log_probabilities = 3},
                                                                     .on_token = collect,
                                                                     .prompt_logits = true}));
  }
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Completion completion = requests[i].wait();
    EXPECT_TRUE(agree(completion.prompt_logits, cases[i].last_logits)) << i;
    EXPECT_EQ(completion.text, model->decode(completion.tokens));
    EXPECT_EQ(completion.text, streamed[i]);
    // A log-probability is the difference of two logits, each off by the tolerance times their usual size.
    const std::vector<float>& logits = completion.prompt_logits;
    const double usual = std::sqrt(std::inner_product(logits.begin(), logits.end(), logits.begin(), 0.0) /
                                   static_cast<double>(logits.size()));
    EXPECT_THAT(completion.log_probabilities,
                testing::Pointwise(testing::FloatNear(static_cast<float>(2 * tolerance * usual)),
                                   prefilled(*model, cases[i].ids).score(completion.tokens)));
    EXPECT_NEAR(completion.log_probabilities.at(0), log_probability(logits, completion.tokens.at(0)), 1e-4);
    for (std::size_t t = 0; t < 4; ++t)
      EXPECT_EQ(completion.likeliest.at(t).at(0).token, completion.tokens.at(t));
  }
}

TEST_P(Serving, BadInputIsRefusedAtOnce) {
  EXPECT_TRUE(refuses([&] { Scheduler(*model, {.max_sequences = 0}); }, {"max_sequences"}));
  EXPECT_TRUE(
      refuses([&] { Scheduler(*model, {.prompt_tokens_per_step = -1}); }, {"prompt_tokens_per_step"}));
  Scheduler scheduler(*model);
  EXPECT_TRUE(refuses([&] { scheduler.submit({}, {}); }, {"empty"}));
  EXPECT_TRUE(refuses([&] { scheduler.submit({1024}, {}); }, {"1024"}));
  EXPECT_TRUE(refuses([&] { scheduler.submit(std::vector<Token>(262145), {}); }, {"262144"}));
  EXPECT_TRUE(refuses([&] { scheduler.submit({1}, {.max_tokens = -1}); }, {"-1 tokens"}));
  EXPECT_TRUE(refuses([&] { scheduler.submit({1}, {.decoding = {.min_p = 2}}); }, {"min-p"}));
}

TEST_P(Serving, ARequestOutlivesItsSchedulerAndModel) {
  const RequestHandle request =
      Scheduler(*model).submit({1}, {.max_tokens = 100000, .ignore_end_tokens = true});
  model.reset();
  EXPECT_TRUE(request.wait_for({}));
  EXPECT_EQ(request.wait().stop_reason, StopReason::cancelled);
}

/// On a card their sequences add up to terabytes, so a leak would fill it.
TEST_P(Serving, TenThousandRequestsWithRandomCancelsLeakNothing) {
  const Model quick = GetParam() == cpu ? on_cpu(odd_model) : *model;
  const auto captured = std::make_shared<int>();
  Scheduler scheduler(quick, {.max_sequences = 16});
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<RequestHandle> requests;
    while (requests.size() < 50) {
      const auto stop_soon = [captured, left = random() % 3](const GeneratedToken&) mutable {
        return left-- > 0;
      };
      requests.push_back(scheduler.submit(
          std::vector<Token>(1 + random() % 4, 7),
          {.max_tokens = quick.info().max_positions,
           .decoding = {.sampling = {.temperature = static_cast<float>(random() % 2), .seed = random()}},
           .on_token = stop_soon,
           .ignore_end_tokens = true}));
    }
    for (const RequestHandle& request : requests) {
      if (random() % 2 == 0) requests[random() % requests.size()].cancel();
      const Completion completion = request.wait();
      ASSERT_LE(completion.tokens.size(), 3);
      ASSERT_TRUE(completion.stop_reason == StopReason::callback ||
                  completion.stop_reason == StopReason::cancelled);
    }
    ASSERT_EQ(captured.use_count(), 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Serving, testing::Values(cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, Serving, testing::Values(0));

}  // namespace
}  // namespace deltatune
