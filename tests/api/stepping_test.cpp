// What bindings use in the place of callbacks, and stop strings however a completion is driven.
#include <gtest/gtest.h>

#include <cstring>
#include <future>

#include "deltatune/deltatune.h"
#include "tests/api/models.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

class Stepping : public testing::Test {
 protected:
  void SetUp() override {
    const deltatune_load_options on_the_cpu{.device = DELTATUNE_CPU};
    ASSERT_EQ(deltatune_load(tiny_model, &on_the_cpu, &c_model), nullptr);
  }
  ~Stepping() override { deltatune_model_free(c_model); }

  const Model model = on_cpu(tiny_model);
  const std::vector<Token> prompt = model.encode("Return the number of");
  deltatune_model* c_model = nullptr;
};

TEST_F(Stepping, ACompleterGivesWhatCompleteGives) {
  deltatune_sequence* sequence = nullptr;
  ASSERT_EQ(deltatune_start(c_model, 0, nullptr, &sequence), nullptr);
  ASSERT_EQ(deltatune_append(sequence, prompt.data(), prompt.size()), nullptr);
  const deltatune_completion_options options{.max_tokens = 4};
  deltatune_completer* completer = nullptr;
  ASSERT_EQ(deltatune_completer_start(sequence, &options, nullptr, &completer), nullptr);
  std::string text;
  const deltatune_generated_token* next = nullptr;
  while (deltatune_completer_next(completer, sequence, &next) == nullptr && next != nullptr)
    text += next->text;
  deltatune_sequence_free(sequence);

  deltatune_completion* completion = nullptr;
  ASSERT_EQ(deltatune_completer_result(completer, &completion), nullptr);
  EXPECT_EQ(text, prefilled(model, prompt).complete({.max_tokens = 4}).text);
  EXPECT_EQ(text, completion->text);
  deltatune_completion_free(completion);
  deltatune_completer_free(completer);
}

TEST_F(Stepping, ATurnOutlivesItsConversationAndIsFinishedOnce) {
  deltatune_conversation* conversation = nullptr;
  ASSERT_EQ(deltatune_conversation_start(c_model, nullptr, 0, &conversation), nullptr);
  const char* messages = R"([{"role": "user", "content": "Go on"}])";
  const deltatune_reply_options options{.max_tokens = 4};
  deltatune_turn* turn = nullptr;
  ASSERT_EQ(deltatune_turn_start(conversation, messages, std::strlen(messages), &options, &turn), nullptr);
  deltatune_conversation_free(conversation);
  std::string content;
  const deltatune_new_text* next = nullptr;
  while (deltatune_turn_next(turn, &next) == nullptr && next != nullptr) content += next->content;
  EXPECT_EQ(content, Conversation(model).say("Go on", {.max_tokens = 4}).content);

  deltatune_reply* reply = nullptr;
  ASSERT_EQ(deltatune_turn_finish(turn, &reply), nullptr);
  EXPECT_EQ(content, reply->content);
  deltatune_reply_free(reply);
  deltatune_error* error = deltatune_turn_finish(turn, &reply);
  EXPECT_EQ(deltatune_error_kind(error), DELTATUNE_BAD_INPUT);
  deltatune_error_free(error);
  deltatune_turn_free(turn);
}

TEST_F(Stepping, ARequestSaysWhenItHasEnded) {
  std::promise<StopReason> heard;
  Scheduler scheduler(model);
  const RequestHandle request = scheduler.submit(prompt, {.max_tokens = 100000, .ignore_end_tokens = true});
  request.when_ended([&heard, request] { heard.set_value(request.wait().stop_reason); });
  request.cancel();
  EXPECT_EQ(heard.get_future().get(), StopReason::cancelled);
  bool heard_at_once = false;
  request.when_ended([&] { heard_at_once = true; });
  EXPECT_TRUE(heard_at_once);
}

TEST_F(Stepping, AStopStringEndsACompletionAndIsNotStreamed) {
  const std::string whole = prefilled(model, prompt).complete({.max_tokens = 8}).text;
  const std::string stop = whole.substr(whole.size() / 2, 7), before = whole.substr(0, whole.find(stop));
  std::string streamed;
  const auto collect = [&](const GeneratedToken& next) { return streamed += next.text, true; };
  const CompletionOptions options{.max_tokens = 8, .on_token = collect, .stop_strings = {stop}};
  Scheduler scheduler(model);
  for (const Completion& completion :
       {prefilled(model, prompt).complete(options), scheduler.submit(prompt, options).wait()}) {
    EXPECT_EQ(completion.stop_reason, StopReason::stop_string);
    EXPECT_EQ(completion.text, before);
  }
  EXPECT_EQ(streamed, before + before);
  EXPECT_EQ(scheduler.submit(prompt, {.max_tokens = 8, .stop_strings = {whole + '?'}}).wait().text, whole);
  EXPECT_TRUE(refuses([&] { scheduler.submit(prompt, {.stop_strings = {""}}); }, {"stop string is empty"}));
}

}  // namespace
}  // namespace deltatune
