#include "runtime/model/checkpoint.hpp"

#include "tests/chat/tagged_model.hpp"
#include "tests/model/gguf_draft.hpp"
#include "tests/model/saved_model_test.hpp"

namespace deltatune {
namespace {

using testing::EndsWith;
using testing::IsEmpty;

class ChatCheckpoint : public SavedModel {
 protected:
  std::string prompt() {
    const Model model = load();
    EXPECT_EQ(model.encode_chat(hello), model.encode_chat(hello));
    return model.decode(model.encode_chat(hello));
  }

  static auto values_of(const Decoding& decoding) {
    const Sampling& sampling = decoding.sampling;
    return std::tuple(sampling.temperature, sampling.top_k, sampling.top_p, decoding.presence_penalty);
  }

  auto sampling_with(const char* generation_config) {
    box.write("generation_config.json", generation_config);
    return values_of(load().chat_decoding());
  }

  const std::string source = open_checkpoint(tagged_model).read_tokenizer_files().chat_template.source;
};

TEST_F(ChatCheckpoint, WithoutATemplateSaysOnceWhichFormatItGets) {
  EXPECT_THAT(prompt(), EndsWith("</think>\n\n"));
  expect_one_warning("qwen3.5-nothink", "--chat-format");
}

TEST_F(ChatCheckpoint, HasItsTemplateWhereverTransformersKeepsOne) {
  const Json listed = Json::array({{{"name", "default"}, {"template", source}}});
  for (const auto& [file, content] :
       {std::pair("tokenizer_config.json", Json{{"chat_template", source + "\r\n"}}.dump()),
        std::pair("tokenizer_config.json", Json{{"chat_template", listed}}.dump()),
        std::pair("chat_template.json", Json{{"chat_template", source}}.dump()),
        std::pair("chat_template.jinja", "\xef\xbb\xbf" + source)}) {
    box.write(file, content);
    EXPECT_THAT(prompt(), EndsWith("assistant\n<think>\n")) << file;
    EXPECT_THAT(warnings, IsEmpty());
    std::filesystem::remove(box.path(file));
  }
}

TEST_F(ChatCheckpoint, WithAnotherTemplateChatsOnlyInANamedFormat) {
  for (const auto& [text, cause] :
       {std::pair(source + "{# preserve_thinking #}", "Python package"),
        std::pair(std::string("version https://git-lfs.github.com"), "git lfs pull")}) {
    box.write("chat_template.jinja", text);
    const Model model = load();
    EXPECT_LE(logits_error(), 2e-4);
    EXPECT_TRUE(refuses([&] { (void)model.encode_chat(hello); }, {cause, "--chat-format", "qwen3.8"}));
    EXPECT_TRUE(refuses([&] { Conversation(model).say("a", {.thinking = Thinking::off}); }, {cause}));

    const Model named(box.path(""), {.device = cpu, .chat_format = "Qwen3.8"});
    EXPECT_THAT(named.decode(named.encode_chat(hello)),
                testing::HasSubstr("Reasoning effort is set to xhigh"));
  }
  EXPECT_TRUE(
      refuses([&] { Model(box.path(""), {.device = cpu, .chat_format = "chatml"}); }, {"chatml", "qwen3.6"}));
}

TEST_F(ChatCheckpoint, ThatNamesNoSamplingGetsQwens) {
  EXPECT_EQ(values_of(load().chat_decoding(Thinking::on)), std::tuple(1.0F, 20, 0.95F, 1.5F));
  EXPECT_EQ(values_of(load().chat_decoding(Thinking::off)), std::tuple(0.7F, 20, 0.8F, 1.5F));
  EXPECT_EQ(sampling_with(R"({"do_sample": true, "presence_penalty": 0.5})"),
            std::tuple(0.7F, 20, 0.8F, 0.5F));

  const Model model = on_cpu(tagged_model);
  for (const Thinking thinking : {Thinking::on, Thinking::off}) {
    EXPECT_EQ(Conversation(model).say("Hello", {.max_tokens = 12, .thinking = thinking}).tokens,
              prefilled(model, model.encode_chat(hello, thinking))
                  .complete({.max_tokens = 12, .decoding = model.chat_decoding(thinking)})
                  .tokens);
  }
}

TEST_F(ChatCheckpoint, GivesItsOwnSampling) {
  EXPECT_EQ(sampling_with(R"({"do_sample": false, "temperature": 0.5})"), std::tuple(0.0F, 0, 1.0F, 0.0F));
  EXPECT_EQ(sampling_with(R"({"temperature": 0.5})"), std::tuple(0.5F, 50, 1.0F, 0.0F));
  EXPECT_EQ(sampling_with(R"({"do_sample": true, "top_k": -1, "top_p": 0.75})"),
            std::tuple(1.0F, 0, 0.75F, 0.0F));

  GgufDraft draft = GgufDraft::read(tagged_model);
  draft.metadata["general.sampling.temp"] = 0.25;
  draft.metadata["general.sampling.top_k"] = 7;
  EXPECT_EQ(values_of(on_cpu(box.write("model.gguf", draft.bytes())).chat_decoding()),
            std::tuple(0.25F, 7, 1.0F, 0.0F));
}

TEST_F(ChatCheckpoint, WithSamplingThatIsNotSupportedChatsOnlyByTheCallers) {
  box.write("generation_config.json", R"({"top_p": 7, "num_beams": 1, "suppress_tokens": [308]})");
  const Model model = load();
  EXPECT_TRUE(refuses([&] { Conversation(model).say("a"); },
                      {"generation_config.json", "top_p=7, suppress_tokens=[308];"}));
  EXPECT_EQ(Conversation(model).say("a", {.max_tokens = 1, .decoding = Decoding()}).tokens.size(), 1);
}

}  // namespace
}  // namespace deltatune
