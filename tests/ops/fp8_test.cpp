#include <gmock/gmock.h>

#include "runtime/engine/matrix.hpp"
#include "runtime/ops/gemm/fp8.hpp"
#include "runtime/ops/plan.hpp"
#include "runtime/support/errors.hpp"
#include "tests/ops/variant_test.hpp"
#include "tuner/workloads/seeded_rows.hpp"

namespace deltatune {
namespace {

/// Each title ends with its number of tokens.
class Fp8Products : public VariantTest {
 protected:
  /// The rows of `deltanet_in` fill no whole tile.
  [[nodiscard]] Problem product(Operation operation, WeightType type) const {
    const std::string& title = GetParam().title;
    ModelShape shape = awkward_shape();
    shape.hidden = on_gpu() ? 2560 : 512;
    shape.mlp = on_gpu() ? 8448 : 256;
    shape.value_heads = 8;
    const int outputs = operation == Operation::deltanet_in && !on_gpu() ? 336 : 0;
    return {
        shape, target(), {operation, std::stoi(title.substr(title.rfind('_') + 1)), 0, {type, outputs, 8}}};
  }

  void expect_correct_product(Operation operation, WeightType type, float outliers = 1) {
    const Problem size = product(operation, type);
    SCOPED_TRACE(name_of(size.key.task()));
    if (beyond_the_card(size)) GTEST_SKIP() << "not for this card";
    expect_correct(*projection(device(), size, outliers), size);
  }
};

class Fp8Operands : public Fp8Products {};

class Fp8Mlps : public Fp8Products {
 protected:
  /// The residual after both projections.
  std::vector<float> run(bool hands_over) {
    const int tokens = up_.key.tokens, hidden = up_.shape.hidden, width = up_.shape.mlp;
    const DeviceSpan residual = filled(target().half_type(), noise(1, std::size_t{1} * tokens * hidden));
    const DeviceSpan norm = filled(DataType::f32, noise(2, hidden, 0.1F, 1));
    const auto enqueue = [&](Queue& queue, Scratch scratch, const void* up, const void* down) {
      ProjectionOperands first{projection_of(up_), residual.data, {norm.as<float>(), 1e-6F}, up};
      ProjectionOperands second{.projection = projection_of(down_), .weight = down, .out = residual.data};
      if (hands_over) {
        second.quantized_in = first.quantized_out = take_fp8_activations(scratch, tokens, width);
      } else {
        second.in = first.out = scratch.take<Half>(std::size_t{1} * tokens * width);
      }
      launch(queue, scratch, up_, choice(up_), first);
      launch(queue, scratch, down_, choice(down_), second);
    };
    DryRun needs;
    enqueue(needs, needs.scratch(), nullptr, nullptr);
    device().load(needs.kernel_list());
    std::size_t used = 0;
    enqueue(device(), {allocate(needs.scratch_bytes), used}, weights_of(up_), weights_of(down_));
    return gather({&residual, 1});
  }

  void SetUp() override {
    Fp8Products::SetUp();
    if (IsSkipped()) return;
    up_ = product(Operation::mlp_up, WeightType::fp8);
    down_ = product(Operation::mlp_down, WeightType::fp8);
    if (beyond_the_card(up_)) GTEST_SKIP() << "not for this card";
    ASSERT_TRUE(can_hand_over_in_fp8(choice(up_), choice(down_)));
  }

 private:
  std::byte* allocate(std::size_t bytes) { return buffers_.emplace_back(device().allocate(bytes)).get(); }

  DeviceSpan filled(DataType type, const std::vector<float>& values) {
    const DeviceSpan span{&device(), type, allocate(values.size() * size_of(type)), values.size()};
    span.tile(values);
    return span;
  }

  const void* weights_of(const Problem& problem) {
    const Projection projection = projection_of(problem);
    const SeededRows rows(WeightType::fp8, projection.inputs, 3);
    const Tensor matrix = rows.tensor(0, projection.weight_rows());
    std::byte* to = allocate(projection.weight_bytes());
    MatrixUploader uploader(device());
    uploader.upload({{&matrix}, projection.storage, matrix.rows, projection.epilogue == Epilogue::swiglu},
                    to);
    device().synchronize();
    return to;
  }

  Problem up_, down_;
  std::vector<Buffer> buffers_;
};

TEST_P(Fp8Mlps, GiveTheSameBitsIfSwiGluQuantizesItsResults) { EXPECT_TRUE(run(true) == run(false)); }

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

/// The simulator has four SMs. The lengths give whole tiles, halved last waves and idle blocks.
const std::vector<Bench> fp8_tilings{
    {.sm = 90, .settings = {"variant=fp8_wgmma", "multicast=0"}, .title = "wgmma_48"},
    {.sm = 89, .settings = {"variant=fp8_mma", "tile_tokens=64", "bands_per_warp=2"}, .title = "mma_80"},
    {.sm = 90, .settings = {"variant=fp8_wgmma", "multicast=0"}, .title = "wgmma_288"},
    {.sm = 90, .settings = {"variant=fp8_wgmma", "multicast=1"}, .title = "multicast_368"},
    {.sm = 90, .settings = {"variant=fp8_wgmma", "multicast=1"}, .title = "multicast_32"},
    {.sm = 120, .settings = {"variant=fp8_mma", "tile_tokens=128", "bands_per_warp=1"}, .title = "mma_144"}};
const std::vector<Bench> fp8_variants(fp8_tilings.begin(), fp8_tilings.begin() + 2);

std::vector<Bench> fp8_tilings_of_a_card() {
  std::vector<Bench> benches = fp8_tilings;
  for (const char* multicast : {"0", "1"}) {
    benches.push_back({.settings = {"variant=fp8_wgmma", std::string("multicast=") + multicast},
                       .title = fmt::format("multicast_{}_2176", multicast)});
  }
  return on_the_gpu(benches);
}

INSTANTIATE_TEST_SUITE_P(Simulated, Fp8Products, testing::ValuesIn(fp8_tilings), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Fp8Products, testing::ValuesIn(fp8_tilings_of_a_card()), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Simulated, Fp8Mlps, testing::Values(fp8_tilings[0], fp8_tilings[3]), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Fp8Mlps,
                         testing::Values(fp8_tilings_of_a_card()[0], fp8_tilings_of_a_card().back()),
                         OnDevice::name);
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
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 90, 128), "fp8_wgmma");
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 90, 64), "wgmma");
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 90, 1), "one_row");
  EXPECT_EQ(variant_of_mlp_up("27B:FP8", 90, 2048, {"activation_bits=16"}), "wgmma");
}

TEST(Fp8Defaults, RequantizeOtherWeightsOnlyOnRequestAndForLongPrompts) {
  EXPECT_EQ(variant_of_mlp_up("27B:Q4_K_M", 90, 2048), "wgmma");
  EXPECT_EQ(variant_of_mlp_up("27B:Q4_K_M", 90, 2048, {"activation_bits=8"}), "fp8_wgmma");
  EXPECT_EQ(variant_of_mlp_up("27B:Q4_K_M", 90, 128, {"activation_bits=8"}), "wgmma");
}

TEST(Fp8Defaults, AreNotHiddenByEntriesTunedWithoutThem) {
  const ModelShape shape = released_shape("27B:Q4_K_M").value();
  const Key prompt{Operation::mlp_up, 2048, 0, {WeightType::q4_k}},
      decode{Operation::mlp_up, 1, 0, prompt.part};
  TunedChoices tuned;
  for (const Key& key : {prompt, decode}) tuned[key] = completed({shape, target_for(90), key}, {"expand"});
  const Plan plan(shape, target_for(90), tuned, {"activation_bits=8"});
  EXPECT_EQ(plan.choose(prompt).variant, "fp8_wgmma");
  EXPECT_EQ(plan.choose(decode).variant, "expand");
}

TEST(Fp8Parts, StartWhereAMatrixWouldShareATileWithTheOneBefore) {
  ModelShape shape = released_shape("27B:FP8").value();
  shape.types.layers[0].in.fill(WeightType::fp8);
  const std::vector<PartOfStack> parts = parts_of(shape, Operation::deltanet_in, 0);
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(parts[1].part.outputs, shape.value_heads);
}

TEST(Fp8Defaults, SayWhatAnFp8VariantNeeds) {
  EXPECT_THAT([] { variant_of_mlp_up("27B:Q4_K_M", 90, 2048, {"variant=fp8_wgmma"}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("either FP8 weights or activation_bits=8")));
}

}  // namespace
}  // namespace deltatune
