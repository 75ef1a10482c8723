#include "runtime/model/checkpoint.hpp"
#include "runtime/model/model_files.hpp"
#include "runtime/state/fingerprint.hpp"
#include "tests/model/saved_model_test.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

using SavedWeights = SavedModel;

TEST_F(SavedWeights, InOneFileWinOverAnOldIndex) {
  std::string_view& norm = weights.tensors.at("model.language_model.norm.weight").bytes;
  const std::string zeros(norm.size(), '\0');
  norm = zeros;
  save_weights();
  EXPECT_THAT(open_checkpoint(box.path("")).final_norm.values(), testing::Each(0));
  fs::remove(box.path(shard));
  EXPECT_THAT(open_checkpoint(box.path("")).final_norm.values(), testing::Each(0));
}

TEST_F(SavedWeights, AreThoseThatTheConfigNames) {
  box.write("model.safetensors", "stale");
  save_weights("final.safetensors");
  for (const char* named : {R"({"transformers_weights": "final.safetensors"})",
                            R"({"transformers_weights": "model.safetensors.index.json"})"}) {
    patch("config.json", named);
    EXPECT_LE(logits_error(), 2e-4) << named;
  }
  patch("config.json", R"({"transformers_weights": "../final.safetensors"})");
  EXPECT_TRUE(is_refused({"transformers_weights", "outside"}));
}

TEST_F(SavedWeights, LoadUnderAnyPrefixAndTakeTheSameStates) {
  const std::string fingerprint = Fingerprint(open_checkpoint(tiny_model)).whole();
  const Safetensors released = weights;
  for (const char* prefix : {"model.", "", "language_model.", "model.language_model.language_model.",
                             "model.language_model.language_model.language_model."}) {
    weights = released;
    rename_tensors("model.language_model.", prefix);
    rename_tensors("model.visual.", "model.language_model.visual.");
    save_weights();
    EXPECT_LE(logits_error(), 2e-4) << prefix;
    EXPECT_THAT(warnings, testing::IsEmpty());
    EXPECT_EQ(Fingerprint(open_checkpoint(box.path(""))).whole(), fingerprint);
  }
}

TEST_F(SavedWeights, MayKeepATiedEmbeddingAsTheHead) {
  rename_tensors("model.language_model.embed_tokens.", "lm_head.");
  save_weights();
  EXPECT_LE(logits_error(), 2e-4);
}

TEST_F(SavedWeights, ThatHaveNoPlaceAreReported) {
  weights.tensors["score.weight"] = weights.tensors.at("model.language_model.norm.weight");
  save_weights(shard);
  EXPECT_LE(logits_error(), 2e-4);
  expect_one_warning("score.weight", "left out");
}

TEST_F(SavedWeights, ThatWouldChangeTheLogitsAreRefused) {
  for (const char* name : {"model.language_model.layers.0.mlp.down_proj.bias",
                           "model.language_model.norm.bias", "lm_head.bias", "hadamard.signs"}) {
    weights.tensors[name] = weights.tensors.at("model.language_model.norm.weight");
    save_weights();
    EXPECT_TRUE(is_refused({name, "no part of"}));
    weights.tensors.erase(name);
  }
}

TEST_F(SavedWeights, AreRefusedWhereverOtherMathsIsWritten) {
  const std::string config = box.read("config.json");
  for (const auto& [changes, word] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"({"rope_scaling": {"rope_type": "yarn", "factor": 4}})", "yarn"},
           {R"({"rope_parameters": {"type": "yarn"}})", "yarn"},
           {R"({"rope_scaling": {"factor": 4}})", "factor"},
           {R"({"rope_theta": 5000})", "text_config has another value"},
           {R"({"attention_bias": true})", "attention_bias"},
           {R"({"hadamard_config": {"size": 128}})", "hadamard_config"},
           {R"({"text_config": {"use_sliding_window": true}})", "use_sliding_window"}}) {
    patch("config.json", changes);
    EXPECT_TRUE(is_refused({"config.json", word})) << changes;
    box.write("config.json", config);
  }
  box.write("generation_config.json", R"({"rope_scaling": {"rope_type": "yarn"}})");
  EXPECT_TRUE(is_refused({"generation_config.json", "yarn"}));
}

TEST_F(SavedWeights, AreNeverReplacedByAState) {
  const Sequence sequence = prefilled(load(), {1});
  for (const char* file :
       {"config.json", "tokenizer.json", "model.safetensors.index.json", "chat_template.jinja"})
    EXPECT_TRUE(refuses([&] { sequence.save(box.path(file)); }, {file, "would overwrite the input"}));
  EXPECT_LE(logits_error(), 2e-4);
}

TEST_F(SavedWeights, WithAnAdapterAreRefused) {
  box.write("adapter_config.json", R"({"peft_type": "LORA"})");
  EXPECT_TRUE(is_refused({"adapter_config.json", "LoRA", "merge_and_unload"}));
  fs::rename(box.path("adapter_config.json"), box.write("lora/adapter_config.json", ""));
  EXPECT_LE(logits_error(), 2e-4);
  EXPECT_TRUE(refuses([&] { on_cpu(box.path("lora")); }, {"adapter_config.json", "merge_and_unload"}));

  rename_tensors("model.visual.pos_embed.", "model.language_model.layers.0.mlp.up_proj.lora_A.default.");
  save_weights();
  EXPECT_TRUE(is_refused({"lora_A", "merge_and_unload"}));
}

TEST_F(SavedWeights, FromMlxAreRefused) {
  for (auto& [name, tensor] : weights.tensors) {
    if (name.ends_with("conv1d.weight")) std::swap(tensor.shape.at(1), tensor.shape.at(2));
  }
  save_weights();
  EXPECT_TRUE(is_refused({"MLX", "conv1d", "[768, 4, 1]"}));
  rename_tensors("model.language_model.", "language_model.model.");
  save_weights();
  EXPECT_TRUE(is_refused({"MLX", "language_model.model"}));
}

TEST_F(SavedWeights, AreNoModelByThemselves) {
  for (const char* file : {shard, "model.safetensors.index.json"})
    EXPECT_TRUE(refuses([&] { on_cpu(box.path(file)); }, {file, "give the folder"}));
}

TEST_F(SavedWeights, AreFoundAndGuardedInCapitals) {
  const std::map<std::string, std::string> capitals{
      {"config.json", "CONFIG.JSON"},
      {"tokenizer.json", "Tokenizer.json"},
      {"model.safetensors.index.json", "MODEL.safetensors.index.JSON"},
      {shard, "Model.safetensors-00001-OF-00001.SAFETENSORS"}};
  for (const auto& [from, to] : capitals) fs::rename(box.path(from), box.path(to));
  EXPECT_LE(logits_error(), 2e-4);
  EXPECT_TRUE(load().info().has_tokenizer);
  for (const auto& [from, to] : capitals)
    EXPECT_THAT(model_files(box.path("")), testing::Contains(box.path(to)));
}

TEST_F(SavedWeights, TakeTheTextModelsValuesFromItsOwnConfig) {
  patch("config.json", R"({"rms_norm_eps": 0.5, "text_config": {"rms_norm_eps": null, "rope_scaling": {}}})");
  EXPECT_EQ(read_shape(box.path("")), read_shape(tiny_model));
}

}  // namespace
}  // namespace deltatune
