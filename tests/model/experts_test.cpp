#include "runtime/model/layout.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/model/safetensors/file.hpp"
#include "runtime/reference/cpu_backend.hpp"
#include "runtime/state/fingerprint.hpp"
#include "runtime/support/mapped_file.hpp"
#include "tests/model/gguf_file_test.hpp"
#include "tests/reference/expected.hpp"

namespace deltatune {
namespace {

constexpr const char* tiny_moe = DELTATUNE_TEST_DATA "/tiny-moe";
constexpr const char* moe_gguf = DELTATUNE_TEST_DATA "/tiny-gguf/moe-Q4_K_M.gguf";

std::string whole_fingerprint(const std::string& model) {
  return Fingerprint(open_checkpoint(model)).whole();
}

std::vector<float> cpu_logits(const Checkpoint& model, const std::vector<Token>& ids) {
  const auto backend = make_cpu_backend(model);
  const auto sequence = backend->start(static_cast<int>(ids.size()), nullptr);
  sequence->append(ids);
  return sequence->logits();
}

TEST(Experts, AgreeWithTransformersAndLlamaCppOnTheCpu) {
  for (const char* model : {tiny_moe, moe_gguf}) {
    for (const ExpectedCase& expected : expected_cases(model)) {
      EXPECT_LE(relative_distance(cpu_logits(open_checkpoint(model), expected.ids), expected.last_logits),
                2e-4)
          << model << ", " << expected.ids.size() << " tokens";
    }
  }
}

TEST(Experts, TiesGoToTheLowerNumbers) {
  Checkpoint model = open_checkpoint(tiny_moe);
  const std::vector<std::byte> zeros(model.layers[0].experts.value().router.size() * sizeof(float));
  for (LayerTensors& layer : model.layers) layer.experts.value().router.data = zeros.data();
  const std::vector<float> logits = cpu_logits(model, {5, 6, 7});

  std::vector<const std::byte*>& gates = model.layers[0].experts.value().gate.sections;
  std::swap(gates.at(4), gates.at(15));
  EXPECT_EQ(cpu_logits(model, {5, 6, 7}), logits);
  std::swap(gates.at(3), gates.at(4));
  EXPECT_NE(cpu_logits(model, {5, 6, 7}), logits);
}

TEST(Experts, AreInTheMtpBlocksToo) {
  for (const char* path : {tiny_moe, moe_gguf}) {
    const Checkpoint model = with_mtp_block(open_checkpoint(path), path, "");
    const ExpertTensors& experts = model.mtp.value().layer.experts.value();
    const std::vector<float> last =
        experts.down.section(model.shape.experts - 1, model.shape.experts).values();
    EXPECT_EQ(last.size(), model.shape.hidden * model.shape.expert_width);
    EXPECT_TRUE(std::ranges::equal(last, std::span<const float>(experts.down.values()).last(last.size())));
  }
}

TEST(Experts, TheReleasedSizeHasItsPublishedWeights) {
  const ModelShape shape = read_shape("35B-A3B");
  const Checkpoint model = lay_out(shape, "");
  double weights = 0;
  for (const Tensor* tensor : tensors_of(model)) weights += static_cast<double>(tensor->size());
  EXPECT_NEAR(weights, 34.66e9, 0.01e9);
  EXPECT_EQ(read_shape("35b-a3b:Q4_K_M").types.layers.at(0).experts,
            (ExpertTypes{WeightType::q4_k, WeightType::q4_k, WeightType::q6_k}));
}

class ExpertsInSafetensors : public testing::Test {
 protected:
  std::string written(const char* changes = "{}") {
    Json config = read_json(folder / "config.json");
    config["text_config"].merge_patch(Json::parse(changes));
    box.write("config.json", config.dump());
    write_safetensors(box.path("model.safetensors"), weights);
    return box.path("");
  }

  /// As transformers saves them.
  void store_singly(const std::string& prefix) {
    const auto deal_out = [&](const char* fused, const std::vector<const char*>& names) {
      const StoredTensor all = weights.tensors.extract(prefix + fused).mapped();
      const std::size_t count = all.shape[0] * names.size(), bytes = all.bytes.size() / count;
      for (std::size_t i = 0; i < count; ++i) {
        weights.tensors[fmt::format("{}{}.{}.weight", prefix, i / names.size(), names[i % names.size()])] = {
            all.type, {all.shape[1] / names.size(), all.shape[2]}, all.bytes.substr(i * bytes, bytes)};
      }
    };
    deal_out("gate_up_proj", {"gate_proj", "up_proj"});
    deal_out("down_proj", {"down_proj"});
  }

  testing::AssertionResult is_refused(const char* changes, std::initializer_list<std::string_view> words) {
    return refuses([&] { open_checkpoint(written(changes)); }, words);
  }

  Sandbox box;
  const std::filesystem::path folder = tiny_moe;
  const MappedFile original{folder / "model.safetensors-00001-of-00001.safetensors"};
  Safetensors weights = parse_safetensors(original.bytes(), "tiny-moe");
  const std::string second = "model.language_model.layers.1.mlp.experts.";
};

TEST_F(ExpertsInSafetensors, AreOneModelFusedOrSingle) {
  store_singly(second);
  EXPECT_EQ(whole_fingerprint(written()), whole_fingerprint(tiny_moe));
  EXPECT_NE(whole_fingerprint(written(R"({"num_experts_per_tok": 3})")), whole_fingerprint(tiny_moe));
  std::swap(weights.tensors.at(second + "14.up_proj.weight"),
            weights.tensors.at(second + "15.up_proj.weight"));
  EXPECT_NE(whole_fingerprint(written()), whole_fingerprint(tiny_moe));
}

TEST_F(ExpertsInSafetensors, MustAgreeWithTheConfig) {
  EXPECT_TRUE(is_refused(R"({"num_experts": 8})", {"mlp.gate.weight", "[16, 128]", "[8, 128]"}));
  EXPECT_TRUE(
      is_refused(R"({"moe_intermediate_size": 32})", {"gate_up_proj", "[16, 128, 128]", "[16, 64, 128]"}));
  EXPECT_TRUE(is_refused(R"({"shared_expert_intermediate_size": 32})", {"shared_expert.gate_proj.weight"}));
  EXPECT_TRUE(is_refused(R"({"num_experts_per_tok": 17})", {"num_experts_per_tok", "1 to 16"}));
  EXPECT_TRUE(is_refused(R"({"norm_topk_prob": false})", {"norm_topk_prob"}));
  EXPECT_TRUE(is_refused(R"({"mlp_only_layers": [0]})", {"mlp_only_layers"}));

  store_singly(second);
  weights.tensors[second + "16.up_proj.weight"] = weights.tensors.at(second + "15.up_proj.weight");
  EXPECT_TRUE(is_refused("{}", {"experts.16.up_proj.weight", "no part"}));
  weights.tensors.at(second + "9.down_proj.weight").type = "F16";
  EXPECT_TRUE(is_refused("{}", {"experts.9.down_proj.weight", "one type"}));
  weights.tensors.erase(second + "7.gate_proj.weight");
  EXPECT_TRUE(is_refused("{}", {"experts.7.gate_proj.weight is missing"}));
}

class ExpertsInGguf : public GgufFile {
 protected:
  ExpertsInGguf() { draft = GgufDraft::read(moe_gguf); }
};

TEST_F(ExpertsInGguf, AreOneModelWithGateAndUpFusedOrApart) {
  const GgufDraft::Entry gate = draft.tensors.extract("blk.1.ffn_gate_exps.weight").mapped();
  const GgufDraft::Entry up = draft.tensors.extract("blk.1.ffn_up_exps.weight").mapped();
  GgufDraft::Entry& fused =
      draft.tensors["blk.1.ffn_gate_up_exps.weight"] = {gate.type, 2 * gate.rows, gate.columns};
  for (std::size_t at = 0, bytes = gate.bytes.size() / 4; at < gate.bytes.size(); at += bytes)
    fused.bytes += gate.bytes.substr(at, bytes) + up.bytes.substr(at, bytes);
  EXPECT_EQ(whole_fingerprint(written()), whole_fingerprint(moe_gguf));

  draft.tensors["blk.1.ffn_up_exps.weight"] = up;
  EXPECT_TRUE(is_refused(written(), {"blk.1.ffn_up_exps.weight", "no part"}));
}

TEST_F(ExpertsInGguf, MustAgreeWithTheMetadata) {
  const Json metadata = draft.metadata;
  const auto refused_with = [&](const std::string& key, const Json& value, std::string_view words) {
    draft.metadata = metadata;
    draft.metadata.merge_patch({{"qwen35moe." + key, value}});
    return is_refused(written(), {words});
  };
  EXPECT_TRUE(refused_with("expert_count", 8, "blk.0.ffn_gate_inp.weight has 4 rows"));
  EXPECT_TRUE(refused_with("expert_feed_forward_length", 512, "blk.0.ffn_down_exps.weight"));
  EXPECT_TRUE(refused_with("expert_shared_feed_forward_length", 512, "blk.0.ffn_gate_shexp.weight"));
  EXPECT_TRUE(refused_with("expert_used_count", 5, "qwen35moe.expert_used_count is 5"));
  EXPECT_TRUE(refused_with("expert_used_count", nullptr, "qwen35moe.expert_used_count is missing"));
  EXPECT_TRUE(refused_with("expert_weights_scale", 2.5, "qwen35moe.expert_weights_scale"));
}

}  // namespace
}  // namespace deltatune
