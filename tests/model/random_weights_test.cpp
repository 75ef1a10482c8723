#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "runtime/model/layout.hpp"

namespace deltatune {
namespace {

std::vector<float> values_of(const Tensor& tensor) {
  std::vector<float> values(tensor.size());
  widen(tensor.type, tensor.data, values);
  return values;
}

double root_mean_square(const Tensor& tensor) {
  double sum = 0;
  for (const float value : values_of(tensor)) sum += value * value;
  return std::sqrt(sum / static_cast<double>(tensor.size()));
}

TEST(RandomWeights, AreRepeatableAndScaledForTheirPlace) {
  const ModelShape shape = read_shape(DELTATUNE_TEST_DATA "/tiny-model");
  const Checkpoint model = random_checkpoint(shape);
  const LayerTensors& layer = model.layers[1];
  EXPECT_EQ(values_of(layer.up), values_of(random_checkpoint(shape).layers[1].up));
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

}  // namespace
}  // namespace deltatune
