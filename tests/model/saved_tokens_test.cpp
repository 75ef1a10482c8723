#include "runtime/text/qwen.hpp"
#include "tests/model/saved_model_test.hpp"

namespace deltatune {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class SavedTokens : public SavedModel {
 protected:
  void configure(std::string_view json) { box.write("tokenizer_config.json", json); }
};

TEST_F(SavedTokens, EndWhereAnyFileSays) {
  EXPECT_THAT(continuation(), ElementsAre(308, 472, 67, 297, 277));
  for (const auto& [file, text] : std::initializer_list<std::pair<const char*, const char*>>{
           {"generation_config.json", R"({"eos_token_id": [67, 1000]})"},
           {"Generation_Config.JSON", "\xef\xbb\xbf{\r\n\"eos_token_id\": 67}\r\n"},
           {"tokenizer_config.json", R"({"eos_token": "d", "model_max_length": Infinity})"},
           {"special_tokens_map.json", R"({"eos_token": {"content": "d", "lstrip": false}})"}}) {
    box.write(file, text);
    EXPECT_THAT(continuation(), ElementsAre(308, 472, 67)) << file;
    EXPECT_THAT(warnings, IsEmpty());
    std::filesystem::remove(box.path(file));
  }
  patch("config.json", R"({"eos_token_id": 67})");
  EXPECT_THAT(continuation(), ElementsAre(308, 472, 67));
}

TEST_F(SavedTokens, EndWithoutATokenizerToo) {
  std::filesystem::remove(box.path("tokenizer.json"));
  EXPECT_FALSE(load().is_end_token(1002));
  configure(R"({"eos_token": "<|im_end|>", "added_tokens_decoder": {"1002": {"content": "<|im_end|>"}}})");
  EXPECT_TRUE(load().is_end_token(1002));
}

TEST_F(SavedTokens, AreAddedByTheTokenizersConfig) {
  configure(R"({"added_tokens_decoder": {"1004": {"content": "<think>", "special": false},
      "1003": {"content": "<tts_pad>", "special": true}, "1001": {"content": "<renamed>"}}})");
  box.write("added_tokens.json", R"({"<stale>": 1005})");
  const Model model = load();
  EXPECT_THAT(model.encode("<tts_pad><think><renamed><|im_end|>"), ElementsAre(1003, 1004, 1001, 1002));
  EXPECT_EQ(model.decode({1003, 1005}), "<tts_pad>");
  EXPECT_GT(model.encode("<|im_start|>").size(), 1);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(SavedTokens, AreAddedByTheOlderFilesAndByTheirRoles) {
  box.write("added_tokens.json", R"({"<old>": 1003, "<loses>": 1002})");
  box.write("special_tokens_map.json",
            R"({"pad_token": "<pad>", "additional_special_tokens": ["<unused>"]})");
  configure(R"({"additional_special_tokens": ["<more>", "<|im_start|>"], "image_token": "<image>",
      "pad_token": "<unused>", "eos_token": "<end>", "bos_token": null, "add_bos_token": false})");
  const Model model = load();
  EXPECT_THAT(model.encode("<|im_end|><old><end><pad><image><more>"),
              ElementsAre(1002, 1003, 1004, 1005, 1006, 1007));
  EXPECT_TRUE(model.is_end_token(1004));
  EXPECT_GT(model.encode("<unused>").size(), 1);
}

TEST_F(SavedTokens, AreNumberedAsTransformersDoes) {
  configure(R"({"added_tokens_decoder": {"1010": {"content": "<far>"}, "1011": {"content": "d"}}})");
  EXPECT_THAT(load().encode("<far>d"), ElementsAre(1003, 67));
  expect_one_warning("tokenizer_config.json", "<far>", "1010", "1003");
}

TEST_F(SavedTokens, AreSplitAsQwen35WasTrained) {
  Json file = read_json(box.path("tokenizer.json"));
  file.erase("added_tokens");
  file["model"]["vocab"]["xÌ"] = 1000;  // An x, and the first byte of a combining accent.
  file["model"]["merges"].push_back("x Ì");
  const auto first_id_with = [&](const char* pattern) {
    file["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = pattern;
    box.write("tokenizer.json", file.dump());
    return load().encode("x\u0301").front();
  };
  EXPECT_EQ(first_id_with(text::qwen2_pattern), 1000);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_TRUE(refuses([&] { first_id_with("."); }, {"tokenizer.json", "pre_tokenizer"}));
}

TEST_F(SavedTokens, WithUnsupportedSettingsAreRefusedAndTheAdviceWorks) {
  for (const auto& [json, word] : std::initializer_list<std::pair<const char*, const char*>>{
           {"[]", "object"},
           {"{", "JSON"},
           {R"({"eos_token": 5})", "text"},
           {R"({"added_tokens_decoder": [1]})", "added_tokens_decoder"},
           {R"({"added_tokens_decoder": {"-1": {"content": "a"}}})", "whole number"},
           {R"({"added_tokens_decoder": {"1003": {"content": ""}}})", "some text"},
           {R"({"added_tokens_decoder": {"1003": {"content": "<a>", "rstrip": true}}})", "rstrip"},
           {R"({"add_prefix_space": true})", "add_prefix_space"},
           {R"({"fast_tokenizer_files": ["tokenizer.5.0.json"]})", "fast_tokenizer_files"},
           {R"({"split_special_tokens": true})", "move tokenizer.json away"}}) {
    configure(json);
    EXPECT_TRUE(is_refused({"tokenizer_config.json", word})) << json;
  }
  std::filesystem::remove(box.path("tokenizer.json"));
  EXPECT_LE(logits_error(), 2e-4);
}

TEST_F(SavedTokens, AreChosenByTheCallerAlone) {
  box.write("generation_config.json",
            R"({"do_sample": false, "top_k": 50, "repetition_penalty": 1.0, "suppress_tokens": []})");
  EXPECT_EQ(load().chat_decoding(Thinking::off).sampling.temperature, 0);
  patch("generation_config.json",
        R"({"do_sample": true, "repetition_penalty": 1.5, "suppress_tokens": [308]})");
  EXPECT_THAT(continuation(), ElementsAre(308, 472, 67, 297, 277));
  patch("generation_config.json", R"({"eos_token_id": "67"})");
  EXPECT_TRUE(is_refused({"generation_config.json", "eos_token_id"}));
}

}  // namespace
}  // namespace deltatune
