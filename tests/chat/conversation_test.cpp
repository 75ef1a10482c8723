#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include "deltatune/deltatune.h"
#include "runtime/support/json.hpp"
#include "tests/api/models.hpp"
#include "tests/chat/tagged_model.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

constexpr const char* tool_result = R"([{"role": "tool", "content": "21"}])";

class Chatting : public testing::Test {
 protected:
  /// Also checks that the last reply is what a new sequence gives.
  int computed_for(const Reply& reply) {
    Json before = Json::parse(conversation.messages());
    before["messages"].erase(before["messages"].size() - 1);
    const std::vector<Token> prompt = model.encode_chat(before.dump(), options.thinking);
    EXPECT_EQ(reply.prompt_tokens, std::ssize(prompt));
    EXPECT_EQ(reply.tokens, prefilled(model, prompt).generate(options.max_tokens));
    return reply.prompt_tokens - reply.cached_tokens;
  }

  const Model model = on_cpu(tagged_model);
  Conversation conversation{model, R"([{"role": "system", "content": "Be brief."}])"};
  ReplyOptions options{.max_tokens = 6, .decoding = Decoding()};
};

TEST_F(Chatting, TheTenthTurnComputesNoMoreThanTheSecond) {
  const Reply first = conversation.say("Go on", options);
  EXPECT_EQ(computed_for(first), first.prompt_tokens);
  ASSERT_NE(first.reasoning, "");
  const Reply second = conversation.say("Go on", options);
  EXPECT_EQ(second.cached_tokens, first.prompt_tokens - std::ssize(model.encode("<think>\n")));
  const int second_cost = computed_for(second);
  for (int turn = 3; turn < 10; ++turn) conversation.say("Go on", options);
  EXPECT_LE(computed_for(conversation.say("Go on", options)), second_cost);
}

TEST_F(Chatting, RoundsOfToolsKeepTheStateForTheNextQuestion) {
  options.thinking = Thinking::off;
  const int opening = static_cast<int>(model.encode("<think>\n\n</think>\n\n").size());
  const Reply question = conversation.say("Go on", options);
  Reply last = question;
  for (int round = 0; round < 3; ++round) {
    const Reply next = conversation.reply_to(tool_result, options);
    EXPECT_LE(computed_for(next), next.prompt_tokens - last.prompt_tokens + opening);
    last = next;
  }
  const Reply next = conversation.say("Go on", options);
  EXPECT_EQ(computed_for(next), next.prompt_tokens - question.prompt_tokens + opening);
}

TEST_F(Chatting, AReplyThatTheTemplateRepeatsIsNotComputedAgain) {
  options.thinking = Thinking::off;
  options.decoding = Decoding{.allowed_tokens = model.encode("7")};
  const Reply first = conversation.say("Go on", options);
  EXPECT_EQ(first.content, "777777");
  EXPECT_EQ(conversation.reply_to(tool_result, options).cached_tokens, first.prompt_tokens + 5)
      << "all but its last token";
}

TEST_F(Chatting, ACopyGoesOnByItselfFromTheSameStates) {
  conversation.say("Go on", options);
  Conversation copy = conversation;
  const std::string before = conversation.messages();
  const Reply aside = copy.say("Go on", options);
  EXPECT_EQ(conversation.messages(), before);
  const Reply own = conversation.say("Go on", options);
  EXPECT_GT(aside.cached_tokens, 0);
  EXPECT_EQ(aside.tokens, own.tokens);
}

TEST_F(Chatting, AContinuedMessageGrowsInPlace) {
  options.decoding = Decoding{.allowed_tokens = model.encode(" the")};
  options.max_tokens = 2;
  const Reply reply = conversation.reply_to(R"({"continue_final_message": true, "messages": [
      {"role": "user", "content": "Go on"}, {"role": "assistant", "content": "Of ", "reasoning": "r"}]})",
                                            options);
  EXPECT_EQ(std::tie(reply.reasoning, reply.content), std::tuple("", " the the"));
  EXPECT_EQ(Json::parse(conversation.messages()).dump(),
            R"({"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Go on"},)"
            R"({"role":"assistant","reasoning_content":"r","content":"Of the the"}]})");
}

TEST_F(Chatting, ATurnsSettingsHoldForThatTurnAlone) {
  const Model qwen38(tagged_model, {.device = cpu, .chat_format = "qwen3.8"});
  const std::string start = R"({"messages":[],"chat_template_kwargs":{"reasoning_effort":"low"}})";
  const auto prompt_tokens = [&](const std::string& settings) {
    Conversation chat(qwen38, start);
    const int count = chat.reply_to("{" + settings + R"("messages": )" + hello + "}", options).prompt_tokens;
    EXPECT_EQ(Json::parse(chat.messages())["chat_template_kwargs"],
              Json::parse(start)["chat_template_kwargs"]);
    return count;
  };
  EXPECT_EQ(prompt_tokens(R"("reasoning_effort": "medium",)"), std::ssize(model.encode_chat(hello)));
  EXPECT_GT(prompt_tokens(""), std::ssize(model.encode_chat(hello)));
}

TEST_F(Chatting, GrowsForALongReply) {
  const Reply reply = conversation.say(
      "Go on", {.max_tokens = 100, .decoding = Decoding{.allowed_tokens = model.encode("7")}});
  EXPECT_EQ(reply.stop_reason, StopReason::limit);
  EXPECT_EQ(reply.reasoning, std::string(100, '7'));
}

TEST_F(Chatting, StreamsAllButTheStopString) {
  options = {.max_tokens = 16, .thinking = Thinking::off};
  const std::string whole = Conversation(model, conversation.messages()).say("Go on", options).content;
  const std::string stop = whole.substr(whole.size() / 2, 7);
  std::array<std::string, 2> streamed;
  options.stop_strings = {stop};
  options.on_text = [&](ReplyPart part, std::string_view text) {
    streamed[static_cast<int>(part)] += text;
    return true;
  };
  const Reply reply = conversation.say("Go on", options);
  const std::string before = whole.substr(0, whole.find(stop));
  EXPECT_EQ(reply.stop_reason, StopReason::stop_string);
  EXPECT_EQ(reply.content, before.substr(0, before.find_last_not_of(" \n") + 1));
  EXPECT_EQ(streamed, (std::array<std::string, 2>{"", reply.content}));
}

TEST_F(Chatting, AFailedTurnChangesNothing) {
  conversation.say("Go on", options);
  const std::string before = conversation.messages();
  const auto saying = [&](const char* text, const ReplyOptions& given) {
    return [this, text, given] { conversation.say(text, given); };
  };
  EXPECT_TRUE(refuses(saying("\xff", options), {"not UTF-8"}));
  EXPECT_TRUE(refuses(saying("a", {.max_tokens = 0}), {"0 tokens"}));
  EXPECT_TRUE(refuses(saying("a", {.decoding = Decoding{.min_p = 2}}), {"min-p"}));
  EXPECT_TRUE(refuses(saying("a", {.stop_strings = {""}}), {"stop string is empty"}));
  EXPECT_TRUE(refuses([&] { conversation.reply_to(R"([{"role": "robot"}])"); }, {"robot"}));
  const auto reenter = [&](ReplyPart, std::string_view) { return conversation.say("a").content.empty(); };
  EXPECT_TRUE(refuses(saying("a", {.on_text = reenter}), {"middle of a reply"}));
  const auto fail = [](ReplyPart, std::string_view) -> bool { throw std::range_error("interrupted"); };
  EXPECT_THROW(conversation.say("a", {.on_text = fail}), std::range_error);
  EXPECT_EQ(conversation.messages(), before);
  computed_for(conversation.say("Go on", options));
}

TEST_F(Chatting, TheCallbackMayStopTheReplyAndDropTheConversation) {
  options.on_text = [&](ReplyPart, std::string_view) {
    conversation = Conversation(model);
    return false;
  };
  const Reply reply = conversation.say("Go on", options);
  EXPECT_EQ(reply.stop_reason, StopReason::callback);
  EXPECT_EQ(reply.tokens.size(), 1);
}

TEST_F(Chatting, IsTheSameInC) {
  const deltatune_load_options load{.device = DELTATUNE_CPU};
  deltatune_model* c_model = nullptr;
  ASSERT_EQ(deltatune_load(tagged_model, &load, &c_model), nullptr);
  const std::string start = conversation.messages();
  deltatune_conversation* c_conversation = nullptr;
  ASSERT_EQ(deltatune_conversation_start(c_model, start.data(), start.size(), &c_conversation), nullptr);

  deltatune_decoding decoding{.min_p = 1};
  ASSERT_EQ(deltatune_chat_decoding(c_model, &decoding), nullptr);
  EXPECT_EQ(decoding.min_p, 0);
  std::string streamed;
  const auto collect = [](int part, const char* text, size_t /*size*/, void* to) {
    if (part == DELTATUNE_CONTENT) *static_cast<std::string*>(to) += text;
    return true;
  };
  const deltatune_reply_options c_options{6, DELTATUNE_THINKING_OFF, &decoding, nullptr, collect, &streamed};
  options = {.max_tokens = 6, .thinking = Thinking::off, .decoding = model.chat_decoding()};
  deltatune_reply* reply = nullptr;
  ASSERT_EQ(deltatune_conversation_say(c_conversation, "Go on", 5, &c_options, &reply), nullptr);
  EXPECT_EQ(reply->content, conversation.say("Go on", options).content);
  EXPECT_EQ(reply->content, streamed);
  deltatune_reply_free(reply);
  ASSERT_EQ(deltatune_conversation_reply_to(c_conversation, tool_result, std::strlen(tool_result), &c_options,
                                            &reply),
            nullptr);
  EXPECT_EQ(reply->cached_tokens, conversation.reply_to(tool_result, options).cached_tokens);
  deltatune_reply_free(reply);

  deltatune_error* error = deltatune_conversation_reply_to(c_conversation, "{}", 2, nullptr, &reply);
  EXPECT_EQ(deltatune_error_kind(error), DELTATUNE_BAD_INPUT);
  EXPECT_EQ(reply, nullptr);
  deltatune_error_free(error);

  std::size_t needed = 0;
  std::array<char, 1000> text{};
  ASSERT_EQ(deltatune_conversation_messages(c_conversation, text.data(), text.size(), &needed), nullptr);
  EXPECT_EQ(text.data(), conversation.messages());
  std::array<Token, 1000> ids{};
  ASSERT_EQ(deltatune_encode_chat(c_model, text.data(), needed - 1, DELTATUNE_THINKING_ON, ids.data(),
                                  ids.size(), &needed),
            nullptr);
  EXPECT_EQ(std::vector(ids.begin(), ids.begin() + needed), model.encode_chat(text.data(), Thinking::on));
  ASSERT_EQ(deltatune_encode_literal(c_model, "<think>", 7, ids.data(), ids.size(), &needed), nullptr);
  EXPECT_EQ(std::vector(ids.begin(), ids.begin() + needed), model.encode_literal("<think>"));
  deltatune_conversation_free(c_conversation);
  deltatune_model_free(c_model);
}

}  // namespace
}  // namespace deltatune
