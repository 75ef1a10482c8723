#include <gmock/gmock.h>

#include "runtime/model/mtp.hpp"
#include "runtime/state/fingerprint.hpp"
#include "tests/api/models.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/model/fp8_copy.hpp"
#include "tests/reference/expected.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

constexpr const char* model_with_experts = DELTATUNE_TEST_DATA "/tiny-moe";

class Fp8Scales : public testing::TestWithParam<ScalesBy> {
 protected:
  Sandbox box;
};

INSTANTIATE_TEST_SUITE_P(, Fp8Scales, testing::Values(ScalesBy::tile, ScalesBy::row, ScalesBy::matrix));

TEST_P(Fp8Scales, GiveTheLogitsOfTheDecodedWeights) {
  for (const char* original : {tiny_model, model_with_experts}) {
    const Fp8Copy copy(original, GetParam());
    const ExpectedCase example = expected_cases(original).at(2);
    const auto logits_of = [&](const std::string& folder) {
      return prefilled(Model(folder, {.device = cpu}), example.ids).logits();
    };
    const std::vector<float> logits = logits_of(copy.save(box.path("fp8")));
    EXPECT_LE(relative_distance(logits, logits_of(copy.save_exact(box.path("f32")))), 1e-6);
    EXPECT_THAT(relative_distance(logits, example.last_logits),
                testing::AllOf(testing::Gt(1e-3), testing::Lt(0.3)));
  }
}

/// Its experts are fused, and those of its MTP block are stored singly.
TEST_P(Fp8Scales, FollowEachExpertAndTheMtpBlock) {
  const Fp8Copy copy(model_with_experts, GetParam());
  const auto open = [](const std::string& folder) {
    return with_mtp_block(open_checkpoint(folder), folder, "");
  };
  const Checkpoint model = open(copy.save(box.path("fp8"))), exact = open(copy.save_exact(box.path("f32")));
  for (const auto& [layer, expected] : {std::tie(model.layers[1], exact.layers[1]),
                                        std::tie(model.mtp.value().layer, exact.mtp.value().layer)}) {
    const Tensor& up = layer.experts.value().up;
    EXPECT_EQ(up.type, WeightType::fp8);
    EXPECT_EQ(up.values(), expected.experts.value().up.values());
    EXPECT_EQ(up.section(5, 16).values(), expected.experts.value().up.section(5, 16).values());
  }
  EXPECT_EQ(model.shape.types.layers.at(1).experts.gate, WeightType::fp8);
  EXPECT_EQ(model.shape.mtp.value().layer.value().out, WeightType::fp8);
}

class Fp8Checkpoint : public testing::Test {
 protected:
  testing::AssertionResult is_refused(std::initializer_list<std::string_view> words) {
    return refuses([&] { open_checkpoint(copy.save(box.path("fp8"))); }, words);
  }

  Sandbox box;
  Fp8Copy copy{tiny_model, ScalesBy::tile};
  const std::string weight = "model.language_model.layers.1.mlp.down_proj.weight";
  const std::string scale = weight + "_scale_inv";
};

TEST_F(Fp8Checkpoint, HasTheTypesOfItsSizeWithOrWithoutWeights) {
  const std::string folder = copy.save(box.path("fp8"));
  const ModelShape shape = open_checkpoint(folder).shape;
  EXPECT_EQ(read_shape(folder), shape);
  const WeightTypes of_size = read_shape("0.8B:FP8").types;
  EXPECT_EQ(shape.types.layers.front(), of_size.layers.front());
  EXPECT_EQ(shape.types.layers.back(), of_size.layers.back());
  EXPECT_EQ(shape.types.head, of_size.head);
  std::filesystem::remove(box.path("fp8/model.safetensors"));
  EXPECT_EQ(read_shape(folder), shape);
}

TEST_F(Fp8Checkpoint, IsToldApartByItsScales) {
  const auto fingerprint = [&](const char* folder) {
    return Fingerprint(open_checkpoint(copy.save(box.path(folder)))).whole();
  };
  const std::string before = fingerprint("one");
  std::string bytes(copy.quantised.tensors.at(scale).bytes);
  bytes.front() ^= 1;
  copy.quantised.tensors.at(scale).bytes = bytes;
  EXPECT_NE(fingerprint("other"), before);
}

TEST_F(Fp8Checkpoint, GivesWeightsThatVanishAScaleToDivideBy) {
  const std::string zeros(copy.quantised.tensors.at(scale).bytes.size(), '\0');
  copy.quantised.tensors.at(scale).bytes = zeros;
  const Checkpoint model = open_checkpoint(copy.save(box.path("fp8")));
  const Tensor& down = model.layers.at(1).down;
  EXPECT_THAT(down.values(), testing::Each(0));
  std::vector<std::byte> blocks(bytes_of(down.type, down.columns));
  down.copy_blocks(0, blocks.data());
  float first_scale = 0;
  widen(DataType::f32, blocks.data(), {&first_scale, 1});
  EXPECT_EQ(first_scale, 1);
}

TEST_F(Fp8Checkpoint, NeedsEveryScaleWholeAndFinite) {
  StoredTensor& stored = copy.quantised.tensors.at(scale);
  const StoredTensor sound = stored;
  stored.shape = {4, 2};
  EXPECT_TRUE(is_refused({scale, "has shape [4, 2]", "[2, 4]"}));
  stored = {"BF16", {1}, sound.bytes.substr(0, 2)};
  EXPECT_TRUE(is_refused({scale, "has shape [1]"}));
  stored = {"U8", sound.shape, sound.bytes.substr(0, 8)};
  EXPECT_TRUE(is_refused({scale, "U8"}));
  for (const char* not_finite : {"\x80\x7f", "\xc0\xff"}) {
    const std::string bytes = std::string(sound.bytes.substr(2)) + not_finite;
    stored = {"BF16", sound.shape, bytes};
    EXPECT_TRUE(is_refused({scale, "not finite"}));
  }
  copy.quantised.tensors.erase(scale);
  EXPECT_TRUE(is_refused({scale, "missing"}));
}

TEST_F(Fp8Checkpoint, NeedsWholeWeightsAndAConfigThatNamesThem) {
  const Json scheme = copy.config["quantization_config"];
  copy.config.erase("quantization_config");
  EXPECT_TRUE(is_refused({"F8_E4M3", "config"}));
  copy.config["quantization_config"] = scheme;
  copy.quantised.tensors.at(weight).bytes.remove_suffix(1);
  EXPECT_TRUE(is_refused({weight, "bytes"}));
}

TEST_F(Fp8Checkpoint, MayHaveScalesForActivationsButNoZeroPoints) {
  const StoredTensor number{"F32", {1}, "1234"};
  copy.quantised.tensors["model.language_model.layers.1.mlp.down_proj.input_scale"] = number;
  EXPECT_THAT(open_checkpoint(copy.save(box.path("fp8"))).warnings, testing::IsEmpty());
  copy.quantised.tensors[weight + "_zero_point"] = number;
  EXPECT_TRUE(is_refused({"weight_zero_point"}));
}

TEST_F(Fp8Checkpoint, IsTheOnlyQuantisedKindAndErrorsSaySo) {
  for (
      const auto& [scheme, word] : std::initializer_list<std::pair<const char*, const char*>>{
          {R"({"quant_method": "awq"})", "awq"},
          {R"({"quant_method": "gptq"})", "gptq"},
          {R"({"quant_method": "modelopt", "quant_algo": "NVFP4"})", "modelopt"},
          {R"("fp8")", "quantization_config"},
          {R"({"quant_method": "compressed-tensors", "format": "nvfp4-pack-quantized"})", "nvfp4"},
          {R"({"quant_method": "compressed-tensors", "format": "float-quantized", "transform_config": {"a": 1}})",
           "transform_config"},
          {R"({"quant_method": "compressed-tensors", "format": "naive-quantized",
                "config_groups": {"a": {"weights": {"type": "int", "num_bits": 8}}}})",
           "int"}}) {
    copy.config["quantization_config"] = Json::parse(scheme);
    EXPECT_TRUE(is_refused({word, "GGUF", "FP8"}));
  }
  copy.config["quantization_config"] = {{"quant_method", "fp8"}, {"weight_block_size", {1, 32}}};
  EXPECT_TRUE(is_refused({"weight_block_size", "[128,128]"}));
}

}  // namespace
}  // namespace deltatune
