#include <gmock/gmock.h>

#include "runtime/ops/plan.hpp"
#include "runtime/support/errors.hpp"
#include "tests/ops/variant_test.hpp"

namespace deltatune {
namespace {

/// Each title ends with its number of tokens.
class Fp8Products : public VariantTest {
 protected:
  /// The rows of `deltanet_in` fill no whole tile.
  void expect_correct_product(Operation operation, WeightType type, float outliers = 1) {
    const std::string& title = GetParam().title;
    ModelShape shape = awkward_shape();
    shape.hidden = on_gpu() ? 2560 : 512;
    shape.mlp = on_gpu() ? 8448 : 256;
    shape.value_heads = 8;
    const int outputs = operation == Operation::deltanet_in && !on_gpu() ? 336 : 0;
    const Problem size{
        shape, target(), {operation, std::stoi(title.substr(title.rfind('_') + 1)), 0, {type, outputs, 8}}};
    SCOPED_TRACE(name_of(size.key.task()));
    if (beyond_the_card(size)) GTEST_SKIP() << "not for this card";
    expect_correct(*projection(device(), size, outliers), size);
  }
};

class Fp8Operands : public Fp8Products {};

TEST_P(Fp8Products, Store) { expect_correct_product(Operation::deltanet_in, WeightType::fp8); }
TEST_P(Fp8Products, AddToTheResidual) { expect_correct_product(Operation::mlp_down, WeightType::fp8); }
TEST_P(Fp8Products, ApplySwiGlu) { expect_correct_product(Operation::mlp_up, WeightType::fp8); }

TEST_P(Fp8Operands, MayHaveOutliersAThousandTimesTheRest) {
  for (const Operation operation : {Operation::deltanet_in, Operation::mlp_down})
    expect_correct_product(operation, WeightType::fp8, 1000);
}

TEST_P(Fp8Operands, MayBeRequantizedFromQ4K) { expect_correct_product(Operation::mlp_up, WeightType::q4_k); }

TEST_P(Fp8Operands, SlowMayBeRequantizedFromEveryType) {
  for (const WeightType type : all_weight_types) {
    if (is_quantised(type)) expect_correct_product(Operation::deltanet_in, type);
  }
}

/// The simulator has four SMs. The lengths give whole tiles, halved last waves and empty halves.
const std::vector<Bench> fp8_tilings{
    {.sm = 90, .settings = {"variant=fp8_wgmma", "tile_tokens=128", "multicast=0"}, .title = "wgmma_48"},
    {.sm = 89, .settings = {"variant=fp8_mma", "tile_tokens=64", "bands_per_warp=2"}, .title = "mma_80"},
    {.sm = 90, .settings = {"variant=fp8_wgmma", "tile_tokens=256", "multicast=0"}, .title = "wgmma_288"},
    {.sm = 90, .settings = {"variant=fp8_wgmma", "tile_tokens=128", "multicast=1"}, .title = "multicast_368"},
    {.sm = 120, .settings = {"variant=fp8_mma", "tile_tokens=128", "bands_per_warp=1"}, .title = "mma_144"}};
const std::vector<Bench> fp8_variants(fp8_tilings.begin(), fp8_tilings.begin() + 2);

std::vector<Bench> fp8_tilings_of_a_card() {
  std::vector<Bench> benches = fp8_tilings;
  for (const char* multicast : {"0", "1"}) {
    benches.push_back(
        {.settings = {"variant=fp8_wgmma", "tile_tokens=256", std::string("multicast=") + multicast},
         .title = fmt::format("multicast_{}_2176", multicast)});
  }
  return on_the_gpu(benches);
}

INSTANTIATE_TEST_SUITE_P(Simulated, Fp8Products, testing::ValuesIn(fp8_tilings), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Fp8Products, testing::ValuesIn(fp8_tilings_of_a_card()), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Simulated, Fp8Operands, testing::ValuesIn(fp8_variants), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Fp8Operands, testing::ValuesIn(on_the_gpu(fp8_variants)), OnDevice::name);

std::string variant_of_mlp_up(const char* model, int sm, int tokens,
                              const std::vector<std::string>& settings = {}) {
  const ModelShape shape = released_shape(model).value();
  const Part part = parts_of(shape, Operation::mlp_up, 0).front().part;
  return Plan(shape, target_for(sm), {}, settings).choose({Operation::mlp_up, tokens, 0, part}).variant;
}

TEST(Fp8Defaults, MultiplyFp8WeightsInFp8ForPromptsFromSm89On) {
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 90, 2048), "fp8_wgmma");
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 89, 2048), "fp8_mma");
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 120, 2048), "fp8_mma");
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 86, 2048), "expand");
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 90, 1), "one_row");
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 90, 2048, {"activation_bits=16"}), "wgmma");
}

TEST(Fp8Defaults, RequantizeOtherWeightsOnlyOnRequestAndForLongPrompts) {
  EXPECT_EQ(variant_of_mlp_up("27B:Q4_K_M", 90, 2048), "wgmma");
  EXPECT_EQ(variant_of_mlp_up("27B:Q4_K_M", 90, 2048, {"activation_bits=8"}), "fp8_wgmma");
  EXPECT_EQ(variant_of_mlp_up("27B:Q4_K_M", 90, 128, {"activation_bits=8"}), "wgmma");
}

TEST(Fp8Defaults, SayWhatAnFp8VariantNeeds) {
  EXPECT_THAT([] { variant_of_mlp_up("27B:Q4_K_M", 90, 2048, {"variant=fp8_wgmma"}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("either FP8 weights or activation_bits=8")));
}

}  // namespace
}  // namespace deltatune
