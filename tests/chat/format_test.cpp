#include "runtime/chat/format.hpp"

#include <gmock/gmock.h>

#include <map>

#include "runtime/model/checkpoint.hpp"
#include "tests/api/models.hpp"
#include "tests/chat/tagged_model.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/model/gguf_draft.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune::chat {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

constexpr const char* hello = R"([{"role": "user", "content": "Hello"}])";

TEST(ChatFormat, IsThatOfTransformers) {
  const std::map<std::string, Dialect> dialects{
      {"qwen35_nothink", qwen35_nothink}, {"qwen35_think", qwen35_think}, {"qwen36", qwen36}};
  const std::map<std::string, Thinking> modes{
      {"default", Thinking::model_default}, {"on", Thinking::on}, {"off", Thinking::off}};
  const Tokenizer tokenizer = *open_checkpoint(tagged_model).read_text_side().tokenizer;
  const Json cases = read_json(DELTATUNE_TEST_DATA "/chat-cases.json");
  std::size_t compared = 0;
  for (const Json& each : cases) {
    const std::string name = each["name"];
    const bool types_tags = name.starts_with("typed") || name == "result as user";
    for (const Json& prompt : each["prompts"]) {
      const std::string text = prompt["text"];
      for (const Json& setting : prompt["of"]) {
        SCOPED_TRACE(name + setting.dump());
        const Transcript made =
            format_prompt(read_chat(each["chat"]), dialects.at(setting[0]), modes.at(setting[1]));
        EXPECT_EQ(made.text(), text);
        EXPECT_EQ(made.encode(tokenizer).tokens == tokenizer.encode(text), !types_tags);
        ++compared;
      }
    }
  }
  EXPECT_GE(cases.size(), 30);
  EXPECT_EQ(compared, cases.size() * dialects.size() * modes.size());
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
           {R"([{"role": "user", "content": "a"}, {"role": "system", "content": "b"}])",
            "as the first message"},
           {R"([{"role": "assistant", "tool_calls": [{"function": {}}]}])",
            "tool_calls[0].function.name is missing"},
           {R"([{"role": "assistant", "tool_calls": [{"name": "f", "arguments": "[1]"}]}])",
            "arguments is \"[1]\""},
           {R"({"messages": [], "tools": {}})", "tools is {}"}}) {
    EXPECT_TRUE(refuses([&, &text = json] { (void)model.encode_chat(text); }, {words})) << json;
  }
  EXPECT_TRUE(refuses([] { (void)on_cpu(odd_model).encode_chat(hello); }, {"no tokenizer"}));
}

class ChatCheckpoint : public testing::Test {
 protected:
  ChatCheckpoint() { std::filesystem::copy(tiny_model, box.path("")); }

  Model load(const char* name = "") {
    warnings.clear();
    return Model(box.path(name),
                 {.device = cpu, .on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  }

  std::string prompt() {
    const Model model = load();
    EXPECT_THAT(warnings, ElementsAre());
    EXPECT_EQ(model.encode_chat(hello), model.encode_chat(hello));
    return model.decode(model.encode_chat(hello));
  }

  Sandbox box;
  std::vector<std::string> warnings;
};

TEST_F(ChatCheckpoint, ChoosesTheTemplateAndWarnsOnceOfAStranger) {
  EXPECT_THAT(prompt(), EndsWith("</think>\n\n"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("Qwen3.5 up to 2B")));

  const std::string source = open_checkpoint(tagged_model).read_text_side().chat_template;
  box.write("tokenizer_config.json", Json{{"chat_template", source + "\r\n"}}.dump());
  EXPECT_THAT(prompt(), EndsWith("assistant\n<think>\n"));
  EXPECT_THAT(warnings, ElementsAre());

  box.write("chat_template.jinja", source + "{# preserve_thinking #}");
  EXPECT_THAT(prompt(), EndsWith("assistant\n<think>\n"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("Qwen3.6")));
}

TEST_F(ChatCheckpoint, GivesTheSampling) {
  const auto sampling = [&](const char* name = "") {
    const Decoding decoding = load(name).chat_decoding();
    return std::tuple(decoding.sampling.temperature, decoding.sampling.top_k, decoding.sampling.top_p);
  };
  box.write("generation_config.json", R"({"temperature": 0.5})");
  EXPECT_EQ(sampling(), std::tuple(0.0F, 0, 1.0F));
  box.write("generation_config.json",
            R"({"do_sample": true, "temperature": 0.5, "top_k": 20, "top_p": 0.75})");
  EXPECT_EQ(sampling(), std::tuple(0.5F, 20, 0.75F));
  EXPECT_THAT(warnings, ElementsAre());

  const Model model = load();
  const Reply usual = Conversation(model).say("Hello", {.max_tokens = 12});
  EXPECT_EQ(usual.tokens, prefilled(model, model.encode_chat(hello)).generate(12, {0.5F, 20, 0.75F}));
  EXPECT_NE(usual.tokens,
            Conversation(model).say("Hello", {.max_tokens = 12, .decoding = Decoding()}).tokens);

  box.write("generation_config.json", R"({"do_sample": true, "top_p": 7})");
  EXPECT_EQ(sampling(), std::tuple(1.0F, 50, 1.0F));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("not applied: top_p=7")));

  GgufDraft draft = GgufDraft::read(tagged_model);
  draft.metadata["general.sampling.temp"] = 0.25;
  draft.metadata["general.sampling.top_k"] = 7;
  box.write("model.gguf", draft.bytes());
  EXPECT_EQ(sampling("model.gguf"), std::tuple(0.25F, 7, 1.0F));
}

}  // namespace
}  // namespace deltatune::chat
