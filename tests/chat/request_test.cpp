// Chats on a scheduler, and the C API's request call.
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <future>

#include "deltatune/deltatune.h"
#include "runtime/api/reply_builder.hpp"
#include "runtime/support/json.hpp"
#include "tests/api/models.hpp"
#include "tests/chat/tagged_model.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

class ChatRequests : public testing::Test {
 protected:
  const Model model = on_cpu(tagged_model);
  std::optional<Scheduler> scheduler{std::in_place, model};
  const Decoding sevens{.allowed_tokens = model.encode("7")};
};

TEST_F(ChatRequests, GetTheReplyOfAConversation) {
  const Reply expected = Conversation(model).reply_to(hello, {.max_tokens = 6});
  std::array<std::string, 2> streamed;
  const auto collect = [&](ReplyPart part, std::string_view text) {
    return streamed[static_cast<int>(part)] += text, true;
  };
  const Reply reply = scheduler->submit_chat(hello, {.max_tokens = 6, .on_text = collect}).wait();
  EXPECT_EQ(std::tie(reply.tokens, reply.prompt_tokens), std::tie(expected.tokens, expected.prompt_tokens));
  EXPECT_EQ(streamed, (std::array{expected.reasoning, expected.content}));
  EXPECT_EQ(reply.reasoning, expected.reasoning);
  EXPECT_TRUE(refuses([&] { scheduler->submit_chat(hello, {.max_tokens = 0}); }, {"0 tokens"}));
}

TEST_F(ChatRequests, StreamWhatAStopStringHeldBackUnlessItCompletes) {
  const auto streaming = [&](const std::string& stop) {
    std::string streamed;
    const auto collect = [&](ReplyPart, std::string_view text) { return streamed += text, true; };
    const Reply reply = scheduler->submit_chat(hello, {3, Thinking::off, sevens, {stop}, collect}).wait();
    EXPECT_EQ(streamed, reply.content);
    return std::pair(reply.stop_reason, reply.content);
  };
  EXPECT_EQ(streaming("7777"), std::pair(StopReason::limit, std::string("777")));
  EXPECT_EQ(streaming("77"), std::pair(StopReason::stop_string, std::string()));
}

TEST_F(ChatRequests, PassOnEachToolCallOnceAndAsSoonAsItIsComplete) {
  std::string heard;
  const ReplyOptions options{
      .thinking = Thinking::off,
      .on_text = [&](ReplyPart, std::string_view text) { return heard += text, true; },
      .on_tool_call =
          [&](const ToolCall& call) { return heard += '<' + call.name + call.arguments + '>', true; }};
  ReplyBuilder builder(LoadedModel::of(model),
                       chat::parse_chat(R"({"messages": [], "tools": [{"name": "f"}]})"), options);
  for (const Token token : model.encode("a<tool_call>\n<function=f>\n</function>\n</tool_call>b")) {
    builder.push(token, model.token_bytes(token));
    EXPECT_TRUE(pass_on(builder.take_delta(), options));
  }
  EXPECT_EQ(heard, "a<f{}>b");
}

TEST_F(ChatRequests, KeepTheReplySoFarWhenCancelled) {
  std::promise<void> begun;
  std::once_flag once;
  const auto note = [&](ReplyPart, std::string_view) {
    return std::call_once(once, [&] { begun.set_value(); }), true;
  };
  const ChatHandle request = scheduler->submit_chat(hello, {.decoding = sevens, .on_text = note});
  begun.get_future().wait();
  request.cancel();
  const Reply reply = request.wait();
  EXPECT_EQ(reply.stop_reason, StopReason::cancelled);
  EXPECT_EQ(reply.reasoning, std::string(reply.tokens.size(), '7'));
  EXPECT_NE(reply.reasoning, "");
}

TEST_F(ChatRequests, ConversationsShareASchedulerAndCallBackOnTheirOwnThreads) {
  const auto converse = [&](Conversation conversation) {
    const auto is_here = [thread = std::this_thread::get_id()](ReplyPart, std::string_view) {
      return thread == std::this_thread::get_id();
    };
    for (int turn = 0; turn < 2; ++turn) conversation.say("Go on", {.max_tokens = 4, .on_text = is_here});
    return conversation.messages();
  };
  auto first = std::async(std::launch::async, converse, Conversation(*scheduler));
  auto second = std::async(std::launch::async, converse, Conversation(*scheduler));
  const std::string expected = converse(Conversation(model));
  EXPECT_EQ(first.get(), expected);
  EXPECT_EQ(second.get(), expected);
}

TEST_F(ChatRequests, ATurnEndsWithItsScheduler) {
  Conversation conversation(*scheduler);
  const auto destroy = [&](ReplyPart, std::string_view) {
    EXPECT_EQ(scheduler->statistics().running, 1);
    scheduler.reset();
    return true;
  };
  const Reply reply =
      conversation.say("Go on", {.decoding = sevens, .on_text = [&](ReplyPart part, std::string_view text) {
                                   return !scheduler || destroy(part, text);
                                 }});
  EXPECT_EQ(std::tie(reply.stop_reason, reply.reasoning), std::tuple(StopReason::cancelled, "7"));
  EXPECT_TRUE(refuses([&] { conversation.say("Go on"); }, {"scheduler is closed"}));
}

TEST_F(ChatRequests, AForkedChildIsRefusedAndMayDestroyWhatItInherited) {
  std::optional<ChatHandle> request = scheduler->submit_chat(hello, {.decoding = sevens});
  const auto child = [&] {
    const bool is_refused = refuses([&] { request->wait(); }, {"forked"}) &&
                            refuses([&] { scheduler->submit({1}, {}); }, {"forked"});
    request.reset();
    scheduler.reset();
    _exit(is_refused ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

class JsonRequests : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(load(R"({"chat_format": "qwen3.8", "max_memory_mib": null})"), "");
    ASSERT_EQ(deltatune_scheduler_start(c_model, nullptr, &scheduler), nullptr);
  }

  ~JsonRequests() override {
    deltatune_scheduler_free(scheduler);
    deltatune_model_free(c_model);
  }

  static std::string message_of(deltatune_error* error) {
    std::string message = deltatune_error_message(error);
    deltatune_error_free(error);
    return message;
  }

  std::string load(std::string_view json) {
    const deltatune_load_options options{.device = DELTATUNE_CPU};
    deltatune_model_free(c_model);
    return message_of(deltatune_load_json(tagged_model, &options, json.data(), json.size(), &c_model));
  }

  /// The result, or the error's message.
  Json run(const std::vector<Token>& prompt, const std::string& options) {
    const auto collect = [](const char* event, size_t size, void* to) {
      return static_cast<std::vector<Json>*>(to)->push_back(Json::parse(event, event + size)), true;
    };
    deltatune_request* request = nullptr;
    if (auto* error = deltatune_submit_json(scheduler, prompt.data(), prompt.size(), options.data(),
                                            options.size(), collect, &events, &request))
      return message_of(error);
    std::array<char, 1000> text{};
    std::size_t needed = 0;
    EXPECT_EQ(message_of(deltatune_wait_json(request, text.data(), text.size(), &needed)), "");
    deltatune_request_free(request);
    return Json::parse(text.data());
  }

  const Model model{tagged_model, {.device = cpu, .chat_format = "qwen3.8"}};
  deltatune_model* c_model = nullptr;
  deltatune_scheduler* scheduler = nullptr;
  std::vector<Json> events;
};

TEST_F(JsonRequests, TakeAPrompt) {
  const Completion expected =
      prefilled(model, {1, 2})
          .complete({.max_tokens = 3, .decoding = {.sampling = {1, 9, 1, 5}, .top_log_probabilities = 2}});
  const Json result = run({1, 2}, R"({"max_tokens": 3, "top_k": 9, "seed": 5, "top_log_probabilities": 2})");
  EXPECT_EQ(result, (Json{{"stop_reason", "limit"},
                          {"tokens", expected.tokens},
                          {"prompt_tokens", 2},
                          {"cached_tokens", 0},
                          {"passes", 2},
                          {"drafts_proposed", 0},
                          {"drafts_accepted", 0},
                          {"text", expected.text}}));
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[2]["token"], expected.tokens[2]);
  EXPECT_EQ(events[2]["likeliest"][1]["token"], expected.likeliest[2][1].token);
}

TEST_F(JsonRequests, TakeMessagesWithTheChatsDefaults) {
  const Reply expected = Conversation(model).reply_to(hello, {.max_tokens = 5});
  const Json result = run({}, R"({"max_tokens": 5, "messages": )" + std::string(hello) + "}");
  EXPECT_EQ(result["tokens"], Json(expected.tokens));
  EXPECT_EQ(result["prompt_tokens"], expected.prompt_tokens);
  EXPECT_EQ(result["reasoning"], expected.reasoning);
  std::string streamed;
  for (const Json& event : events) streamed += event["reasoning"].get<std::string>();
  EXPECT_EQ(streamed, expected.reasoning);
}

TEST_F(JsonRequests, NameWhatIsWrong) {
  for (const auto& [options, cause] : std::vector<std::pair<std::string, std::string>>{
           {"[]", "give an object"},
           {R"({"max_token": 1})", "no option `max_token`"},
           {R"({"max_tokens": -1})", "max_tokens is -1"},
           {R"({"top_p": 2})", "top-p is 2"},
           {R"({"thinking": true})", "only with `messages`"},
           {R"({"logit_bias": {"a": 1}})", "must be a token id"},
           {R"({"logit_bias": {"7": "-inf"}, "allowed_tokens": [7]})", "bans every"},
           {R"({"allowed_tokens": []})", "at least one"},
           {R"({"messages": [{"role": "robot"}]})", "robot"}})
    EXPECT_THAT(run({1}, options).dump(), testing::HasSubstr(cause));
  EXPECT_THAT(run({}, "{}").dump(), testing::HasSubstr("prompt is empty"));
  EXPECT_THAT(load(R"({"max_memory": 1})"), testing::HasSubstr("max_memory_mib"));
  EXPECT_THAT(load(R"({"max_memory_mib": -1})"), testing::HasSubstr("max_memory_mib is -1"));
  EXPECT_TRUE(
      refuses([] { Model(tagged_model, {.device = cpu, .max_memory_mib = -1}); }, {"max_memory_mib"}));
}

}  // namespace
}  // namespace deltatune
