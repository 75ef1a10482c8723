#include "runtime/ops/tasks.hpp"
#include "tests/ops/variant_test.hpp"

namespace deltatune {
namespace {

constexpr std::array operations{Operation::mlp_down, Operation::mlp_up, Operation::deltanet_in};

/// Whole slabs, but no whole tiles of them.
ModelShape shape_in_slabs() {
  ModelShape shape = awkward_shape();
  shape.hidden = 512;
  shape.mlp = 768;
  shape.vocabulary = 1040;
  shape.value_heads = 8;
  return shape;
}

std::vector<WeightType> quantised_types(bool in_slabs) {
  std::vector<WeightType> types;
  for (const WeightType type : all_weight_types) {
    if (is_quantised(type) && (slab_format(type).stored_bits > 0) == in_slabs) types.push_back(type);
  }
  return types;
}

class QuantisedTest : public VariantTest {
 protected:
  /// A card tries every epilogue with every type. On the CPU, the epilogues take turns.
  void expect_correct_products(const std::vector<WeightType>& types,
                               const ModelShape& shape = shape_in_slabs()) {
    const std::string& title = GetParam().title;
    const int tokens = std::stoi(title.substr(title.rfind('_') + 1));
    const int activation_bits = title.starts_with("integer") ? 8 : 16;
    for (std::size_t i = 0; i < types.size() * operations.size(); ++i) {
      const std::size_t type = i / operations.size();
      if (!on_gpu() && i % operations.size() != type % operations.size()) continue;
      const Operation operation = operations.at(i % operations.size());
      const Problem size{
          shape,
          target(),
          {tokens <= few_tokens && operation == Operation::deltanet_in ? Operation::head : operation,
           tokens,
           0,
           {types[type], 0, activation_bits}}};
      SCOPED_TRACE(name_of(size.key.task()));
      if (beyond_the_card(size)) GTEST_SKIP() << "not for this card";
      expect_correct(*projection(device(), size), size);
    }
  }
};

class Slabs : public QuantisedTest {};
class SlabsInALoop : public QuantisedTest {};
class Blocks : public QuantisedTest {};

TEST_P(Slabs, MultiplyInQ4K) { expect_correct_products({WeightType::q4_k}); }
TEST_P(Slabs, SlowMultiplyInEveryType) { expect_correct_products(quantised_types(true)); }
TEST_P(Blocks, SlowMultiplyInEveryType) { expect_correct_products(quantised_types(false)); }

TEST_P(SlabsInALoop, MultiplyWithEveryEpilogue) {
  ModelShape shape = shape_in_slabs();
  shape.hidden = shape.mlp = 6 * kernels::slab_columns;
  expect_correct_products({WeightType::q8_0, WeightType::q4_k, WeightType::q6_k}, shape);
}

// Each title ends with its number of tokens.
const std::vector<Bench> slab_variants{
    {.sm = 90, .settings = {"variant=one_row"}, .title = "one_row_1"},
    {.sm = 75, .settings = {"variant=one_row", "slabs_per_warp=1"}, .title = "one_row_in_f16_1"},
    {.sm = 61, .settings = {"variant=few_rows", "splits=1"}, .title = "few_rows_1"},
    {.sm = 80, .settings = {"variant=few_rows", "splits=2"}, .title = "few_rows_13"},
    {.sm = 75, .settings = {"variant=mma", "splits=1", "bands_per_warp=2"}, .title = "mma_80"},
    {.sm = 90, .settings = {"variant=wgmma", "tile_tokens=64", "splits=1"}, .title = "wgmma_80"},
    {.sm = 61, .settings = {"variant=integer", "splits=2"}, .title = "integer_5"},
    {.sm = 86, .settings = {"variant=integer", "splits=1"}, .title = "integer_21"},
    {.sm = 70, .settings = {"variant=expand"}, .title = "expand_16"},
};
INSTANTIATE_TEST_SUITE_P(Simulated, Slabs, testing::ValuesIn(slab_variants), OnDevice::name);

std::vector<Bench> slab_variants_of_a_card() {
  std::vector<Bench> benches = slab_variants;
  benches.push_back({.settings = {"variant=wgmma", "tile_tokens=128", "splits=2"}, .title = "wgmma_288"});
  benches.push_back({.settings = {"variant=wgmma", "tile_tokens=256"}, .title = "wgmma_8704"});
  benches.push_back({.settings = {"variant=expand_wgmma"}, .title = "expand_wgmma_288"});
  return on_the_gpu(benches);
}
INSTANTIATE_TEST_SUITE_P(Gpu, Slabs, testing::ValuesIn(slab_variants_of_a_card()), OnDevice::name);

const std::vector<Bench> loops{
    {.sm = 75, .settings = {"variant=one_row", "slabs_per_warp=3"}, .title = "one_row_1"}};
INSTANTIATE_TEST_SUITE_P(Simulated, SlabsInALoop, testing::ValuesIn(loops), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, SlabsInALoop, testing::ValuesIn(on_the_gpu(loops)), OnDevice::name);

const std::vector<Bench> block_variants{{.sm = 61, .settings = {"variant=mat_vec"}, .title = "mat_vec_1"},
                                        {.sm = 80, .settings = {"variant=expand"}, .title = "expand_16"}};
INSTANTIATE_TEST_SUITE_P(Simulated, Blocks, testing::ValuesIn(block_variants), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Blocks, testing::ValuesIn(on_the_gpu(block_variants)), OnDevice::name);

}  // namespace
}  // namespace deltatune
