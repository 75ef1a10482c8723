#include <gtest/gtest.h>

#include <array>
#include <stdexcept>
#include <utility>

#include "deltatune/deltatune.h"
#include "tests/api/models.hpp"
#include "tests/harness/sandbox.hpp"

namespace deltatune {
namespace {

/// Empty for success, or such as "2: the prompt is empty".
std::string outcome(deltatune_error* returned) {
  const std::unique_ptr<deltatune_error, void (*)(deltatune_error*)> error(returned, deltatune_error_free);
  return error ? std::to_string(deltatune_error_kind(returned)) + ": " + deltatune_error_message(returned)
               : "";
}

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    const std::array<const char*, 2> settings{"chunk=64", nullptr};
    const deltatune_load_options options{
        .device = DELTATUNE_CPU,
        .settings = settings.data(),
        .on_warning = [](const char* message, void* to) { *static_cast<std::string*>(to) += message; },
        .context = &warnings};
    ASSERT_EQ(outcome(deltatune_load(tiny_model, &options, &model)), "");
    ASSERT_EQ(outcome(deltatune_start(model, 9, nullptr, &sequence)), "");
    ASSERT_EQ(outcome(deltatune_append(sequence, ids.data(), ids.size())), "");
  }

  void TearDown() override {
    deltatune_model_free(model);
    deltatune_sequence_free(sequence);
    deltatune_sequence_free(copy);
  }

  const std::vector<Token> ids{1, 2, 3};
  std::string warnings;
  deltatune_model* model = nullptr;
  deltatune_sequence* sequence = nullptr;
  deltatune_sequence* copy = nullptr;
};

TEST_F(CApi, GivesWhatTheCppApiGives) {
  Sequence twin = prefilled(on_cpu(tiny_model), ids);
  deltatune_info info{};
  ASSERT_EQ(outcome(deltatune_model_info(model, &info)), "");
  EXPECT_STREQ(info.device, "cpu");
  EXPECT_EQ(warnings, "knob settings have no effect on the CPU");

  std::vector<float> scores(ids.size()), logits(info.vocabulary), hidden(info.hidden_size);
  EXPECT_EQ(outcome(deltatune_score(sequence, ids.data(), ids.size(), scores.data())), "");
  EXPECT_EQ(outcome(deltatune_logits(sequence, logits.data(), logits.size())), "");
  EXPECT_EQ(outcome(deltatune_hidden(sequence, hidden.data(), hidden.size())), "");
  EXPECT_EQ(scores, twin.score(ids));
  EXPECT_EQ(logits, twin.logits());
  EXPECT_EQ(hidden, twin.hidden());

  Token token = -1;
  const deltatune_sampling sampling{.temperature = 9, .top_k = 500, .seed = 4};
  EXPECT_EQ(outcome(deltatune_next_token(sequence, &sampling, &token)), "");
  EXPECT_EQ(token, twin.next_token({.temperature = 9, .top_k = 500, .seed = 4}));
  bool is_end = false;
  EXPECT_EQ(outcome(deltatune_is_end_token(model, 1002, &is_end)), "");
  EXPECT_TRUE(is_end);

  deltatune_state_view view{};
  EXPECT_EQ(outcome(deltatune_view(sequence, &view)), "");
  EXPECT_EQ(std::vector(view.kv.extents, view.kv.extents + view.kv.rank),
            (std::vector<std::int64_t>{1, 2, 1, 9, 256}));
}

TEST_F(CApi, ForksSavesAndRestores) {
  const Sandbox box;
  const std::string file = box.path("state");
  int saved = -1, emptied = -1, restored = -1, capacity = -1;
  for (deltatune_error* error :
       {deltatune_fork(sequence, &copy), deltatune_reset(sequence), deltatune_length(sequence, &emptied),
        deltatune_save(copy, file.c_str()), deltatune_saved_length(file.c_str(), &saved),
        deltatune_restore(sequence, file.c_str()), deltatune_length(sequence, &restored),
        deltatune_capacity(copy, &capacity)}) {
    EXPECT_EQ(outcome(error), "");
  }
  EXPECT_EQ((std::array{emptied, saved, restored, capacity}), (std::array{0, 3, 3, 9}));
}

TEST_F(CApi, TakesManyAtOnce) {
  const Model twin = on_cpu(tiny_model);
  const std::array<deltatune_tokens, 2> lists{{{ids.data(), 1}, {ids.data(), 3}}};
  std::vector<float> scores(4), means(2 * twin.info().hidden_size);
  EXPECT_EQ(outcome(deltatune_score_candidates(sequence, lists.data(), 2, scores.data(), 3)),
            "2: `scores` has room for 3, but needs 4");
  EXPECT_EQ(outcome(deltatune_score_candidates(sequence, lists.data(), 2, scores.data(), 4)), "");
  EXPECT_EQ(std::vector(scores.begin() + 1, scores.end()), prefilled(twin, ids).score(ids));
  EXPECT_TRUE(
      outcome(deltatune_embed(model, lists.data(), 2, 7, means.data(), means.size())).starts_with("2: "));
  EXPECT_EQ(outcome(deltatune_embed(model, lists.data(), 2, DELTATUNE_POOL_MEAN, means.data(), means.size())),
            "");
  EXPECT_EQ(std::vector(means.begin() + means.size() / 2, means.end()),
            twin.embed({ids}, Pooling::mean).front());

  ASSERT_EQ(outcome(deltatune_fork_with_capacity(sequence, 3, &copy)), "");
  const std::array both{sequence, copy};
  EXPECT_TRUE(
      outcome(deltatune_append_each(model, both.data(), lists.data(), 2)).starts_with("2: sequences[1]"));
  int first = 0, second = 0;
  bool intact = false;
  for (deltatune_error* error :
       {deltatune_set_capacity(copy, 6), deltatune_append_each(model, both.data(), lists.data(), 2),
        deltatune_length(sequence, &first), deltatune_length(copy, &second),
        deltatune_intact(copy, &intact)}) {
    EXPECT_EQ(outcome(error), "");
  }
  EXPECT_EQ(std::tuple(first, second, intact), std::tuple(4, 6, true));
}

TEST_F(CApi, CompletesAloneAndThroughAScheduler) {
  const deltatune_bias bias{.token = 40, .bias = 9};
  const Completion expected =
      prefilled(on_cpu(tiny_model), ids)
          .complete(
              {.max_tokens = 4,
               .decoding = {.frequency_penalty = 3, .logit_bias = {{40, 9}}, .top_log_probabilities = 2}});
  std::string streamed;
  const deltatune_completion_options options{.max_tokens = 4,
                                             .decoding = {.frequency_penalty = 3,
                                                          .logit_bias = &bias,
                                                          .logit_bias_count = 1,
                                                          .top_log_probabilities = 2},
                                             .on_token =
                                                 [](const deltatune_generated_token* next, void* text) {
                                                   static_cast<std::string*>(text)->append(next->text,
                                                                                           next->text_size);
                                                   return next->likeliest_count == 2;
                                                 },
                                             .context = &streamed};
  deltatune_scheduler* scheduler = nullptr;
  deltatune_request* request = nullptr;
  deltatune_completion *alone = nullptr, *served = nullptr;
  bool ended = false;
  for (deltatune_error* error :
       {deltatune_complete(sequence, &options, &alone), deltatune_scheduler_start(model, nullptr, &scheduler),
        deltatune_submit(scheduler, ids.data(), ids.size(), &options, &request),
        deltatune_wait(request, &served), deltatune_cancel(request),
        deltatune_wait_for(request, 0, &ended)}) {
    ASSERT_EQ(outcome(error), "");
  }
  deltatune_scheduler_free(scheduler);
  deltatune_request_free(request);
  EXPECT_TRUE(ended);
  EXPECT_EQ(streamed, expected.text + expected.text);
  for (deltatune_completion* completion : {alone, served}) {
    EXPECT_EQ(completion->stop_reason, DELTATUNE_STOP_LIMIT);
    EXPECT_EQ(std::vector(completion->tokens, completion->tokens + completion->count), expected.tokens);
    EXPECT_EQ(completion->text, expected.text);
    EXPECT_EQ(completion->log_probabilities[3], expected.log_probabilities[3]);
    EXPECT_EQ(completion->likeliest[3 * completion->likeliest_per_token + 1].token,
              expected.likeliest[3][1].token);
    EXPECT_EQ(completion->prompt_logits, nullptr);
    deltatune_completion_free(completion);
  }
}

TEST_F(CApi, SaysHowMuchRoomTextNeeds) {
  std::array<char, 4> text{};
  std::size_t needed = 0;
  EXPECT_EQ(outcome(deltatune_decode(model, ids.data(), ids.size(), nullptr, 0, &needed)), "");
  EXPECT_EQ(needed, 4);
  EXPECT_EQ(outcome(deltatune_decode(model, ids.data(), ids.size(), text.data(), 3, &needed)),
            "2: `text` has room for 3, but needs 4");
  EXPECT_EQ(outcome(deltatune_decode(model, ids.data(), ids.size(), text.data(), 4, &needed)), "");
  EXPECT_STREQ(text.data(), "\"#$");
}

TEST_F(CApi, LetsNoExceptionThrough) {
  deltatune_model* missing = model;
  EXPECT_TRUE(
      outcome(deltatune_load("no such model", nullptr, &missing)).starts_with("2: there is no model"));
  EXPECT_EQ(missing, nullptr);
  EXPECT_EQ(outcome(deltatune_reset(nullptr)), "2: the argument `sequence` is null");
  EXPECT_EQ(outcome(deltatune_append(sequence, nullptr, 1)), "2: the argument `tokens` is null");
  const deltatune_on_token thrower = [](Token, const char*, std::size_t, void*) -> bool {
    throw std::runtime_error("from a callback");
  };
  EXPECT_EQ(outcome(deltatune_generate(sequence, 1, nullptr, thrower, nullptr)), "3: from a callback");
}

TEST_F(CApi, GeneratesWithoutACallback) {
  int length = 0;
  EXPECT_EQ(outcome(deltatune_generate(sequence, 4, nullptr, nullptr, nullptr)), "");
  EXPECT_EQ(outcome(deltatune_length(sequence, &length)), "");
  EXPECT_EQ(length, ids.size() + 4);
}

TEST_F(CApi, ACallbackThatFreesItsSequenceEndsTheGeneration) {
  deltatune_model_free(std::exchange(model, nullptr));
  const deltatune_on_token frees = [](Token, const char*, std::size_t, void* handle) {
    auto*& own = *static_cast<deltatune_sequence**>(handle);
    EXPECT_NE(own, nullptr) << "called again";
    deltatune_sequence_free(std::exchange(own, nullptr));
    return true;
  };
  EXPECT_EQ(outcome(deltatune_generate(sequence, 4, nullptr, frees, &sequence)), "");
  EXPECT_EQ(sequence, nullptr);
}

}  // namespace
}  // namespace deltatune
