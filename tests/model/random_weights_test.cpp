#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "runtime/model/layout.hpp"

namespace deltatune {
namespace {

double root_mean_square(const Tensor& tensor) {
  double sum = 0;
  for (const float value : tensor.values()) sum += value * value;
  return std::sqrt(sum / static_cast<double>(tensor.size()));
}

TEST(RandomWeights, AreRepeatableAndScaledForTheirPlace) {
  const ModelShape shape = read_shape(DELTATUNE_TEST_DATA "/tiny-model");
  const Checkpoint model = random_checkpoint(shape);
  const LayerTensors& layer = model.layers[1];
  EXPECT_EQ(layer.up.values(), random_checkpoint(shape).layers[1].up.values());
  EXPECT_NEAR(root_mean_square(model.head), 0.03, 0.001);
  EXPECT_NEAR(root_mean_square(layer.up), 1 / std::sqrt(shape.hidden), 0.002);
  EXPECT_NEAR(root_mean_square(layer.down), 0.02 / std::sqrt(shape.mlp), 0.00003);
  EXPECT_NEAR(root_mean_square(layer.mlp_norm), 0.1, 0.02);
  EXPECT_NEAR(root_mean_square(std::get<DeltaNetTensors>(layer.mixer).norm), 1, 0.05);
}

TEST(RandomWeights, ShareMemoryButNoRow) {
  ModelShape shape = read_shape(DELTATUNE_TEST_DATA "/tiny-model");
  shape.tied_head = false;
  const Checkpoint model = random_checkpoint(shape);
  std::set<std::string_view> rows;
  for (const Tensor* tensor : tensors_of(model)) {
    if (tensor->columns < 256) continue;
    for (std::size_t row = 0; row < tensor->rows; ++row) {
      ASSERT_TRUE(rows.emplace(reinterpret_cast<const char*>(tensor->row(row)), tensor->columns * 2).second)
          << tensor->name;
    }
  }
}

TEST(RandomWeights, OfAMixHaveItsTypesAndScales) {
  using enum WeightType;
  const Checkpoint model = open_checkpoint("0.8b:Q4_k_M");
  EXPECT_EQ(model.head.type, q6_k);
  EXPECT_EQ(model.shape.types.layers[0], (LayerTypes{{q6_k, q6_k, q4_k, q4_k}, q4_k, q4_k, q4_k, q6_k}));
  EXPECT_EQ(model.shape.types.layers[3], (LayerTypes{{q4_k, q4_k, q4_k}, q4_k, q4_k, q4_k, q4_k}));
  EXPECT_EQ(std::get<AttentionTensors>(model.layers[11].mixer).value.type, q6_k);
  EXPECT_NEAR(root_mean_square(model.layers[4].up), 1 / std::sqrt(1024), 0.004);
  EXPECT_NEAR(root_mean_square(model.layers[5].down), 0.02 / std::sqrt(3584), 0.00004);
  EXPECT_NE(model.layers[4].up.data, model.layers[4].gate.data);

  EXPECT_EQ(read_shape("27B:Q4_K_M").types.embedding, q4_k);
  EXPECT_EQ(read_shape("9B:Q8_0").types.head, q8_0);
  EXPECT_TRUE(read_shape("9B").types.layers.empty());
}

TEST(RandomWeights, OfASmallMixHaveTheTypesThatLlamaQuantizeGives) {
  using Type = WeightType;
  const auto types = [](const char* size) { return read_shape(size).types; };
  const WeightTypes q3 = types("27B:Q3_K_M"), q2 = types("27B:Q2_K"), iq3 = types("27B:IQ3_XXS");
  const auto names = [](const LayerTypes& layer) {
    std::string text;
    for (const Type type :
         {layer.in[0], layer.in[1], layer.in[2], layer.out, layer.gate, layer.up, layer.down})
      text += std::string(text.empty() ? "" : " ") + std::string(name_of(type));
    return text;
  };
  EXPECT_EQ(names(q3.layers[1]), "q5_k q5_k q3_k q3_k q3_k q3_k q5_k");
  EXPECT_EQ(names(q3.layers[3]), "q3_k q3_k q4_k q4_k q3_k q3_k q5_k");
  EXPECT_EQ(names(q3.layers[4]), "q4_k q4_k q3_k q3_k q3_k q3_k q4_k");
  EXPECT_EQ(names(q2.layers[0]), "q4_k q4_k q2_k q2_k q2_k q2_k q3_k");
  EXPECT_EQ(names(q2.layers[3]), "q2_k q2_k q4_k q3_k q2_k q2_k q3_k");
  EXPECT_EQ(names(iq3.layers[0]), "q4_k q4_k iq3_xxs iq3_xxs iq3_xxs iq3_xxs iq3_xxs");
  EXPECT_EQ(names(iq3.layers[3]), "iq2_s iq2_s q4_k iq3_s iq3_xxs iq3_xxs iq3_xxs");
  EXPECT_EQ(std::pair(q3.embedding, q3.head), std::pair(Type::q3_k, Type::q6_k));
  EXPECT_EQ(std::pair(iq3.embedding, iq3.head), std::pair(Type::iq3_s, Type::q5_k));
  EXPECT_EQ(types("4B:IQ3_XXS").embedding, Type::q5_k);
}

}  // namespace
}  // namespace deltatune
