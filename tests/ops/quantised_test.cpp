#include <gmock/gmock.h>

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

/// Whole blocks of any type, but with rows that are no whole bands.
ModelShape shape_in_blocks() {
  ModelShape shape = shape_in_slabs();
  shape.vocabulary = 1032;
  return shape;
}

std::vector<WeightType> quantised_types() {
  std::vector<WeightType> types;
  std::ranges::copy_if(all_weight_types, std::back_inserter(types), kernels::is_quantised);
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
      if (activation_bits == 8 && !slab_format(types[type]).has_integer_codes()) continue;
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
class LongInt8Tiles : public QuantisedTest {};
class Codebooks : public QuantisedTest {};
class Blocks : public VariantTest {};

TEST_P(Slabs, MultiplyInQ4K) { expect_correct_products({WeightType::q4_k}); }
TEST_P(Slabs, SlowMultiplyInEveryType) { expect_correct_products(quantised_types()); }
TEST_P(LongInt8Tiles, MultiplyInQ4K) { expect_correct_products({WeightType::q4_k}); }

/// Some slabs have an outlier and some none, so the sums change their units both ways. An outlier coarsens
/// its whole slab, which nearly uses up the limit; SwiGLU multiplies two such results, and is past it.
TEST_P(LongInt8Tiles, TakeOutliersAThousandTimesTheRest) {
  for (const Operation operation : {Operation::deltanet_in, Operation::mlp_down}) {
    const Problem size{shape_in_slabs(), target(), {operation, 144, 0, {WeightType::q4_k, 0, 8}}};
    if (beyond_the_card(size)) GTEST_SKIP() << "not for this card";
    expect_correct(*projection(device(), size, 1000), size);
  }
}

TEST_P(Codebooks, MultiplyInIq2S) { expect_correct_products({WeightType::iq2_s}); }

TEST_P(Blocks, SlowMultiplyInEveryType) {
  for (const WeightType type : quantised_types()) {
    const Problem size{shape_in_blocks(), target(), {Operation::head, 8, 0, {type}}};
    SCOPED_TRACE(name_of(type));
    ASSERT_EQ(projection_of(size).storage.layout, Storage::blocks);
    if (beyond_the_card(size)) GTEST_SKIP() << "not for this card";
    expect_correct(*projection(device(), size), size);
  }
}

TEST(QuantisedDefaults, ExpandNoMatrixForAFewTokens) {
  for (const int sm : known_generations) {
    for (const WeightType type : quantised_types()) {
      for (const int tokens : {1, 2, 4, 8, few_tokens}) {
        const Key key{Operation::head, tokens, 0, {type}};
        EXPECT_THAT(default_choice({shape_in_slabs(), target_for(sm), key}).variant,
                    testing::AnyOf("one_row", "few_rows"))
            << name_of(type) << " on sm_" << sm;
        EXPECT_EQ(default_choice({shape_in_blocks(), target_for(sm), key}).variant, "mat_vec");
      }
    }
  }
}

TEST(QuantisedDefaults, FitEveryGenerationInEveryType) {
  const ModelShape shape = released_shape("27B").value();
  for (const int sm : known_generations) {
    for (const WeightType type : quantised_types()) {
      for (const int tokens : {1, 2, 4, 16, 64, 512}) {
        for (const int activation_bits : {8, 16}) {
          const Problem size{
              shape, target_for(sm), {Operation::mlp_down, tokens, 0, {type, 0, activation_bits}}};
          EXPECT_EQ(objection_to(size, default_choice(size)), std::nullopt) << name_of(type);
        }
      }
    }
  }
}

TEST_P(SlabsInALoop, MultiplyWithEveryEpilogue) {
  ModelShape shape = shape_in_slabs();
  shape.hidden = shape.mlp = 6 * kernels::slab_columns;
  expect_correct_products({WeightType::q8_0, WeightType::q4_k, WeightType::q6_k, WeightType::fp8}, shape);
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
    {.sm = 89, .settings = {"variant=integer", "bands_per_warp=1", "warps=4"}, .title = "integer_80"},
    {.sm = 75, .settings = {"variant=integer", "tile_tokens=32", "splits=2"}, .title = "integer_48"},
    {.sm = 70, .settings = {"variant=expand"}, .title = "expand_16"},
    {.sm = 86, .settings = {"variant=one_row"}, .title = "one_row_2"},
    {.sm = 75, .settings = {"variant=one_row"}, .title = "one_row_4"},
};
INSTANTIATE_TEST_SUITE_P(Simulated, Slabs, testing::ValuesIn(slab_variants), OnDevice::name);

std::vector<Bench> slab_variants_of_a_card() {
  std::vector<Bench> benches = slab_variants;
  benches.push_back({.settings = {"variant=wgmma", "tile_tokens=128", "splits=2"}, .title = "wgmma_288"});
  benches.push_back({.settings = {"variant=wgmma", "tile_tokens=256"}, .title = "wgmma_8704"});
  benches.push_back({.settings = {"variant=expand_wgmma"}, .title = "expand_wgmma_288"});
  benches.push_back({.settings = {"variant=integer"}, .title = "integer_2048"});
  return on_the_gpu(benches);
}
INSTANTIATE_TEST_SUITE_P(Gpu, Slabs, testing::ValuesIn(slab_variants_of_a_card()), OnDevice::name);

const std::vector<Bench> long_tiles{
    {.sm = 86, .settings = {"variant=integer", "tile_tokens=128"}, .title = "integer_144"}};
INSTANTIATE_TEST_SUITE_P(Simulated, LongInt8Tiles, testing::ValuesIn(long_tiles), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, LongInt8Tiles, testing::ValuesIn(on_the_gpu(long_tiles)), OnDevice::name);

/// Each reads a codebook's columns in a way of its own.
const std::vector<Bench> codebook_variants{slab_variants[0], slab_variants[3], slab_variants[5],
                                           slab_variants[6], slab_variants[12]};
INSTANTIATE_TEST_SUITE_P(Simulated, Codebooks, testing::ValuesIn(codebook_variants), OnDevice::name);

const std::vector<Bench> loops{
    {.sm = 75, .settings = {"variant=one_row", "slabs_per_warp=3", "lookahead=2"}, .title = "one_row_1"},
    {.sm = 86, .settings = {"variant=one_row", "slabs_per_warp=6"}, .title = "six_slabs_1"},
    {.sm = 90, .settings = {"variant=one_row", "slabs_per_warp=2"}, .title = "one_row_4"}};
INSTANTIATE_TEST_SUITE_P(Simulated, SlabsInALoop, testing::ValuesIn(loops), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, SlabsInALoop, testing::ValuesIn(on_the_gpu(loops)), OnDevice::name);

const std::vector<Bench> block_variants{{.sm = 61, .settings = {"variant=mat_vec"}, .title = "mat_vec"},
                                        {.sm = 80, .settings = {"variant=expand"}, .title = "expand"}};
INSTANTIATE_TEST_SUITE_P(Simulated, Blocks, testing::ValuesIn(block_variants), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Blocks, testing::ValuesIn(on_the_gpu(block_variants)), OnDevice::name);

}  // namespace
}  // namespace deltatune
