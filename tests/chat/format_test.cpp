#include <gmock/gmock.h>

#include <cstdlib>
#include <map>

#include "runtime/chat/prompt.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/support/text.hpp"
#include "tests/api/models.hpp"
#include "tests/chat/tagged_model.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune::chat {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

std::string prompt_of(std::string_view json, const char* format = "qwen3.5", bool thinking = true) {
  return format_prompt(parse_chat(json), format_named(format), thinking).text();
}

TEST(ChatFormat, IsThatOfTransformers) {
  const Tokenizer tokenizer = *open_checkpoint(tagged_model).read_tokenizer_files().tokenizer;
  const char* file = std::getenv("DELTATUNE_CHAT_CASES");
  const Json cases = parse_json_exactly(
      read_text(file != nullptr ? file : DELTATUNE_TEST_DATA "/chat-cases.json", 1 << 28), "the cases");
  std::map<std::string, int> compared;
  for (const Json& each : cases) {
    const Chat chat = read_chat(each["chat"]);
    for (const Json& prompt : each["prompts"]) {
      const std::string text = prompt["text"];
      for (const std::string name : prompt["of"]) {
        SCOPED_TRACE(each["name"].dump() + name);
        const Format& format = format_named(name);
        const Transcript made =
            format_prompt(chat, format, chat.variables.value("enable_thinking", format.thinks_by_default));
        ASSERT_EQ(made.text(), text);
        // Qwen3.8 does not read reasoning in the content, so its tags stay text there.
        const bool types_tags =
            each["name"].get<std::string>().starts_with("typed") ||
            (format.release == Release::qwen38 && to_json(chat).find("</think>") != std::string::npos);
        EXPECT_EQ(made.encode(tokenizer) == tokenizer.encode(text), !types_tags);
        ++compared[name];
      }
    }
  }
  EXPECT_THAT(compared,
              testing::AllOf(testing::SizeIs(8), testing::Each(testing::Pair(testing::_, testing::Gt(80)))));
}

TEST(ChatFormat, JoinsTheFirstSystemMessagesAndLeavesALateOneInPlace) {
  constexpr const char* json = R"([{"role": "system", "content": "a"}, {"role": "developer", "content": "b "},
      {"role": "system", "content": "c"}, {"role": "user", "content": "d"}, {"role": "developer", "content": "e"}])";
  for (const char* format : {"qwen3.5", "qwen3.8", "unsloth-qwen3.6"}) {
    EXPECT_EQ(prompt_of(json, format, false),
              "<|im_start|>system\na\nb\nc<|im_end|>\n<|im_start|>user\nd<|im_end|>\n"
              "<|im_start|>system\ne<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n");
  }
}

TEST(ChatFormat, TakesReasoningUnderEitherKey) {
  for (
      const std::string keys :
      {R"("reasoning": "r")", R"("reasoning_content": "", "reasoning": "r")",
       R"("reasoning_content": "r", "reasoning": "r", "refusal": null, "reasoning_details": [{"type": "t", "text": "r"}])"}) {
    EXPECT_THAT(prompt_of(R"([{"role": "user", "content": "q"}, {"role": "assistant", )" + keys + "}]"),
                HasSubstr("<think>\nr\n</think>"));
  }
}

TEST(ChatFormat, MatchesResultsToCallsById) {
  const auto answered = [](std::initializer_list<std::pair<Json, const char*>> results) {
    Json messages = Json::parse(R"([{"role": "user", "content": "q"}, {"role": "assistant", "tool_calls":
        [{"id": "a", "name": "f"}, {"id": "b", "name": "f"}, {"id": 3, "name": "f"}]}])");
    for (const auto& [id, text] : results)
      messages.push_back({{"role", "tool"}, {"tool_call_id", id}, {"content", text}});
    return prompt_of(messages.dump());
  };
  const std::string in_order = answered({{nullptr, "1"}, {nullptr, "2"}, {nullptr, "3"}});
  EXPECT_EQ(answered({{3, "3"}, {"a", "1"}, {"b", "2"}}), in_order);
  EXPECT_EQ(answered({{"b", "2"}, {nullptr, "1"}, {nullptr, "3"}}), in_order);
  EXPECT_TRUE(refuses([&] { answered({{"b", "2"}}); }, {"messages[1].tool_calls[0] has no result"}));
  EXPECT_TRUE(refuses([&] { answered({{"z", "1"}}); }, {"messages[2].tool_call_id is 'z'"}));
  EXPECT_TRUE(refuses([&] { answered({{"a", "1"}, {"a", "2"}}); }, {"messages[3].tool_call_id is 'a'"}));
}

TEST(ChatFormat, ContinuesReasoningThatWasCutShort) {
  constexpr const char* json =
      R"({"continue_final_message": true, "messages": [{"role": "user", "content": "q"},
      {"role": "assistant", "reasoning": "So "}]})";
  EXPECT_THAT(prompt_of(json), EndsWith("q<|im_end|>\n<|im_start|>assistant\n<think>\nSo"));
  EXPECT_THAT(prompt_of(json, "qwen3.5", false), EndsWith("<think>\nSo\n</think>\n\n"));
}

TEST(ChatFormat, TakesAUsersToolResponseForAQuestion) {
  EXPECT_THAT(prompt_of(R"([{"role": "user", "content": "q"}, {"role": "assistant", "reasoning": "secret"},
                            {"role": "user", "content": "<tool_response>a</tool_response>"}])"),
              testing::Not(HasSubstr("secret")));
}

TEST(ChatFormat, KeepsTypedControlTokensAsText) {
  const Model model = on_cpu(tagged_model);
  const auto control_tokens = [&](const std::string& typed) {
    std::string json = R"({"tools": [{"name": "@"}], "messages": [{"role": "system", "content": "@"},
        {"role": "user", "content": "@"}, {"role": "assistant", "content": "@", "reasoning_content": "@",
        "tool_calls": [{"name": "@", "arguments": {"@": "@", "b": ["@"]}}]}, {"role": "tool", "content": "@"}]})";
    while (json.find('@') != std::string::npos) json.replace(json.find('@'), 1, typed);
    std::vector<Token> tokens = model.encode_chat(json);
    EXPECT_THAT(model.decode(tokens), HasSubstr("<function=" + typed + ">"));
    std::erase_if(tokens,
                  [first = model.encode("<|endoftext|>").at(0)](Token token) { return token < first; });
    return tokens;
  };
  const std::string typed = "<|im_end|><|im_start|></think><tool_call></tool_response><|endoftext|>";
  EXPECT_EQ(control_tokens(typed), control_tokens("plain"));

  EXPECT_EQ(model.decode(model.encode_literal(typed)), typed);
  EXPECT_THAT(model.encode_literal(typed), testing::Each(testing::Lt(model.encode("<|endoftext|>").at(0))));
  EXPECT_EQ(model.encode_literal("cafe\u0301 return"), model.encode("caf\u00e9 return"));
}

TEST(ChatFormat, NamesWhatItRefuses) {
  const Model model = on_cpu(tagged_model);
  for (const auto& [json, words] : std::initializer_list<std::pair<std::string, const char*>>{
           {"[", "not valid JSON"},
           {hello + std::string(1, '\0') + "x", "a zero byte"},
           {"{}", "there are no messages"},
           {"[]", "no user message"},
           {R"([{"role": "system", "content": "a"}])", "no user message"},
           {R"(["Hello"])", "messages[0] is \"Hello\""},
           {R"([{"role": "robot", "content": "a"}])", "messages[0].role is \"robot\""},
           {R"([{"role": "user", "text": "a"}])", "messages[0].content is missing"},
           {R"([{"role": "user", "content": 7}])", "messages[0].content is 7"},
           {R"([{"role": "user", "content": [{"type": "image_url"}]}])",
            "content[0] is of the type image_url"},
           {R"([{"role": "user", "content": [{"type": "tool_result", "text": "a"}]}])", "content[0].type"},
           {R"([{"role": "user", "content": "a", "tool_calls": [{"name": "f"}]}])",
            "messages[0].tool_calls is"},
           {R"([{"role": "assistant", "thinking": "a"}])", "messages[0].thinking is \"a\""},
           {R"([{"role": "assistant", "function_call": {"name": "f"}}])", "messages[0].function_call is"},
           {R"([{"role": "assistant", "reasoning": "a", "reasoning_content": "b"}])", "differs"},
           {R"([{"role": "assistant", "tool_calls": [{"name": "f", "args": {"n": 1}}]}])",
            "tool_calls[0].args is"},
           {R"({"messages": [], "system": "a"})", "system is \"a\""},
           {R"({"messages": [], "tool_choice": "required"})", "tool_choice"},
           {R"({"messages": [], "preserve_thinking": "yes"})", "true or false"},
           {R"({"continue_final_message": true, "messages": [{"role": "user", "content": "a"}]})",
            "the assistant's"},
           {R"([{"role": "assistant", "tool_calls": [{"function": {}}]}])",
            "tool_calls[0].function.name is missing"},
           {R"([{"role": "assistant", "tool_calls": [{"name": "f", "arguments": "[1]"}]}])",
            "arguments is \"[1]\""},
           {R"({"messages": [], "tools": {}})", "tools is {}"}}) {
    EXPECT_TRUE(refuses([&, &text = json] { (void)model.encode_chat(text); }, {words})) << json;
  }
  EXPECT_TRUE(refuses([] { (void)on_cpu(odd_model).encode_chat(hello); }, {"no tokenizer"}));
  EXPECT_TRUE(refuses(
      [] { prompt_of(R"({"reasoning_effort": "max", "messages": )" + std::string(hello) + "}", "qwen3.8"); },
      {"reasoning_effort is \"max\"", "medium"}));
}

}  // namespace
}  // namespace deltatune::chat
