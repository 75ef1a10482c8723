#include "runtime/model/checkpoint.hpp"

#include <cstring>

#include "runtime/model/layout.hpp"
#include "runtime/model/safetensors/file.hpp"
#include "runtime/support/json.hpp"
#include "tests/api/models.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

constexpr const char* index_file = "model.safetensors.index.json";

std::string_view stored_bytes(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data), bytes_of(tensor.type, tensor.size())};
}

std::string safetensors_file(const std::string& header, std::size_t data_bytes) {
  std::string file(8, '\0');
  const std::uint64_t size = header.size();
  std::memcpy(file.data(), &size, sizeof size);
  return file + header + std::string(data_bytes, '\0');
}

/// A copy of the odd model, to change at will.
class CheckpointFolder : public testing::Test {
 protected:
  CheckpointFolder() { fs::copy(odd_model, folder); }

  void patch(const char* file, const char* changes) {
    Json json = parse_json(box.read(file), file);
    json.merge_patch(parse_json(changes, "changes"));
    box.write(file, json.dump());
  }

  testing::AssertionResult is_refused(std::initializer_list<std::string_view> words) {
    return refuses([&] { open_checkpoint(folder); }, words);
  }

  testing::AssertionResult is_refused_with(const char* file, const char* changes,
                                           std::initializer_list<std::string_view> words) {
    const std::string before = box.read(file);
    patch(file, changes);
    auto result = is_refused(words);
    box.write(file, before);
    return result;
  }

  void expect_the_odd_model(const fs::path& path) const {
    const Checkpoint opened = open_checkpoint(path);
    ASSERT_EQ(opened.shape, clean.shape) << path;
    const auto ours = tensors_of(opened), theirs = tensors_of(clean);
    for (std::size_t i = 0; i < ours.size(); ++i) EXPECT_EQ(stored_bytes(*ours[i]), stored_bytes(*theirs[i]));
  }

  Sandbox box;
  const std::string folder = box.path("");
  const Checkpoint clean = open_checkpoint(odd_model);
};

TEST(Checkpoint, ReadsTheReleasedLayout) {
  const Checkpoint tiny = open_checkpoint(tiny_model);
  const ModelShape expected{.hidden = 256,
                            .mlp = 512,
                            .vocabulary = 1024,
                            .max_positions = 262144,
                            .layers = regular_layers(4, 4),
                            .query_heads = 4,
                            .kv_heads = 1,
                            .key_heads = 2,
                            .value_heads = 2};
  EXPECT_EQ(tiny.shape, expected);
  EXPECT_EQ(tiny.end_tokens, std::vector{1000});
  EXPECT_EQ(tiny.head.data, tiny.embedding.data);
  EXPECT_EQ(std::get<DeltaNetTensors>(tiny.layers[0].mixer).a_log.type, WeightType::f32);
}

TEST(Checkpoint, KnowsSizesInEitherCase) {
  EXPECT_EQ(read_shape("0.8b").hidden, 1024);
  EXPECT_EQ(read_shape("27B").count(LayerKind::attention), 16);
  EXPECT_TRUE(refuses([] { read_shape("3B"); }, {"3B", "27B"}));
}

TEST_F(CheckpointFolder, OpensAsASnapshotOfSymlinksOrByItsConfig) {
  const fs::path snapshot = box.path("modèle à moi/snapshots/1a2b");
  fs::create_directories(snapshot);
  for (const auto& file : fs::directory_iterator(odd_model)) {
    const fs::path name = file.path().filename();
    fs::rename(folder / name, folder / name += ".blob");
    fs::create_symlink("../../.." / name += ".blob", snapshot / name);
  }
  expect_the_odd_model(snapshot);
  expect_the_odd_model(snapshot / "config.json");
  EXPECT_TRUE(refuses([&] { open_checkpoint(box.path("modèle à moi")); }, {"snapshots"}));
}

TEST_F(CheckpointFolder, TakesJsonSavedOnWindows) {
  for (const char* file : {"config.json", index_file}) {
    std::string text = "\xef\xbb\xbf";
    for (const char letter : box.read(file)) text += letter == '\n' ? "\r\n" : std::string(1, letter);
    box.write(file, text);
  }
  expect_the_odd_model(folder);
}

TEST_F(CheckpointFolder, NeedsNoIndexForOneFile) {
  Safetensors lone;
  for (const Tensor* tensor : tensors_of(clean)) {
    lone.tensors[tensor->name] = {tensor->type == WeightType::f32 ? "F32" : "BF16",
                                  {tensor->rows, tensor->columns},
                                  stored_bytes(*tensor)};
  }
  fs::remove(box.path(index_file));
  EXPECT_TRUE(is_refused({index_file}));
  write_safetensors(box.path("model.safetensors"), lone);
  expect_the_odd_model(folder);

  lone.tensors["lm_head.weight"].type = "F8_E4M3";
  write_safetensors(box.path("model.safetensors"), lone);
  EXPECT_TRUE(is_refused({"lm_head.weight", "F8_E4M3", "quantised"}));
}

TEST_F(CheckpointFolder, AStoredHeadWinsOverTheConfig) {
  patch("config.json", R"({"tie_word_embeddings": true})");
  expect_the_odd_model(folder);
  patch(index_file, R"({"weight_map": {"lm_head.weight": null}})");
  EXPECT_TRUE(refuses([&] { open_checkpoint(folder); }, {"lm_head.weight", "the index"}));
}

TEST_F(CheckpointFolder, FallsBackOnTheAttentionInterval) {
  patch("config.json", R"({"layer_types": null, "full_attention_interval": 3})");
  using enum LayerKind;
  EXPECT_EQ(read_shape(folder).layers, (std::vector{deltanet, deltanet, attention, deltanet}));
}

TEST_F(CheckpointFolder, RefusesConfigsByName) {
  for (const auto& [changes, word] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"({"model_type": "qwen3_5_moe"})", "shared_expert_intermediate_size is missing"},
           {R"({"num_experts": 4})", "qwen3_5_moe"},
           {R"({"model_type": "llama"})", "llama"},
           {R"({"quantization_config": {"quant_method": "awq"}})", "awq"},
           {R"({"rope_parameters": {"rope_type": "yarn"}})", "yarn"},
           {R"({"rope_scaling": {"type": "linear"}})", "linear"},
           {R"({"rope_scaling": {"type": "mrope"}})", "replaces rope_parameters"},
           {R"({"rope_parameters": {"full_attention": {"rope_type": "yarn"}}})", "kind of layer"},
           {R"({"is_causal": false})", "is_causal"},
           {R"({"per_layer_config": {"1": {"rms_norm_eps": 0.1}}})", "per_layer_config"},
           {R"({"configuration_files": ["config.5.0.json"]})", "configuration_files"},
           {R"({"attention_bias": true})", "attention_bias"},
           {R"({"hidden_size": null})", "hidden_size is missing"},
           {R"({"hidden_size": "20"})", "hidden_size"},
           {R"({"hidden_size": 20.5})", "whole"},
           {R"({"vocab_size": 1e18})", "vocab_size"},
           {R"({"num_hidden_layers": 2000000000})", "num_hidden_layers"},
           {R"({"num_hidden_layers": 3})", "layer_types"},
           {R"({"num_hidden_layers": 1, "layer_types": ["sliding_attention"]})", "sliding_attention"},
           {R"({"num_key_value_heads": 0})", "num_key_value_heads"},
           {R"({"linear_num_key_heads": 4})", "multiple"},
           {R"({"eos_token_id": "end"})", "eos_token_id"},
           {"[]", "object"}}) {
    EXPECT_TRUE(is_refused_with("config.json", changes, {"config.json", word})) << changes;
  }
}

TEST_F(CheckpointFolder, RefusesMissingAndMisshapenTensors) {
  EXPECT_TRUE(
      is_refused_with("config.json", R"({"intermediate_size": 28})", {"gate_proj", "[27, 20]", "[28, 20]"}));
  EXPECT_TRUE(
      is_refused_with(index_file, R"({"weight_map": {"lm_head.weight": null}})", {index_file, "lm_head"}));
  fs::copy_file(box.path("half.safetensors"), box.path("brain.safetensors"),
                fs::copy_options::overwrite_existing);
  EXPECT_TRUE(is_refused({"brain.safetensors", "missing"}));
}

TEST_F(CheckpointFolder, RefusesAnIndexThatLeavesTheFolder) {
  for (const char* changes : {R"({"weight_map": {"lm_head.weight": "../half.safetensors"}})",
                              R"({"weight_map": {"lm_head.weight": "/half.safetensors"}})"}) {
    EXPECT_TRUE(is_refused_with(index_file, changes, {index_file, "outside"}));
  }
}

TEST_F(CheckpointFolder, RefusesIncompleteDownloads) {
  const char* shard = "half.safetensors";
  for (const std::uintmax_t size : {fs::file_size(box.path(shard)) - 1, 100UL, 0UL}) {
    fs::resize_file(box.path(shard), size);
    EXPECT_TRUE(is_refused({shard, "truncated"})) << size;
  }
  box.write(shard, "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 17942\n");
  EXPECT_TRUE(is_refused({shard, "git lfs pull"}));
  fs::remove(box.path(shard));
  EXPECT_TRUE(is_refused({shard, "No such file"}));
}

TEST(Safetensors, RefusesImpossibleHeaders) {
  const auto header = [](const char* shape, const char* offsets) {
    return std::string(R"({"a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]},)") +
           R"("b": {"dtype": "F32", "shape": )" + shape + R"(, "data_offsets": )" + offsets + "}}";
  };
  const auto is_refused = [](const std::string& text, const char* word) {
    return refuses([&] { parse_safetensors(safetensors_file(text, 16), "shard"); }, {"shard", word});
  };
  EXPECT_EQ(parse_safetensors(safetensors_file(header("[2]", "[8, 16]"), 16), "shard").tensors.size(), 2);
  EXPECT_TRUE(is_refused(header("[2]", "[4, 12]"), "overlap"));
  EXPECT_TRUE(is_refused(header("[2]", "[16, 8]"), "rising"));
  EXPECT_TRUE(is_refused(header("[-2]", "[8, 16]"), "shape"));
  EXPECT_TRUE(is_refused(header("[2]", "[8, 18446744073709551615]"), "18446744073709551615"));
  EXPECT_TRUE(is_refused(header("[4611686018427387906]", "[8, 16]"), "span 8 bytes"));
  EXPECT_TRUE(is_refused(std::string(1000, '['), "nested"));
  EXPECT_TRUE(refuses([] { parse_safetensors(std::string(16, '\xff'), "shard"); }, {"limit"}));
}

}  // namespace
}  // namespace deltatune
