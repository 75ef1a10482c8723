#include "runtime/ops/moe/expert_layout.hpp"
#include "tests/ops/variant_test.hpp"

namespace deltatune {
namespace {

/// More experts than a warp has lanes, and widths that are whole slabs or fill no tile evenly.
ModelShape shape_with_experts(bool in_slabs) {
  ModelShape shape = awkward_shape();
  shape.hidden = in_slabs ? 512 : 328;
  shape.mlp = shape.expert_width = in_slabs ? 256 : 72;
  shape.experts = 37;
  shape.experts_per_token = 3;
  return shape;
}

Part part_of(WeightType gate, WeightType up, WeightType down) {
  return {.type = if_quantised(gate), .up_type = if_quantised(up), .down_type = if_quantised(down)};
}

/// Each title ends with its number of tokens.
class RoutedTest : public VariantTest {
 protected:
  [[nodiscard]] Problem routed(const ModelShape& shape, Operation operation, const Part& part = {}) const {
    const std::string& title = GetParam().title;
    return {shape, target(), {operation, std::stoi(title.substr(title.rfind('_') + 1)), 0, part}};
  }

  /// The simulator is slow, so it gets few experts where they are large.
  void expect_correct_experts(ModelShape shape, const Part& part, RoutingSkew skew) const {
    if (!on_gpu() && part != Part()) shape.experts = 5;
    const Problem size = routed(shape, Operation::experts, part);
    SCOPED_TRACE(name_of(size.key.task()));
    if (beyond_the_card(size)) GTEST_SKIP() << "not for this card";
    expect_correct(*routed_experts(device(), size, skew), size);
  }
};

class Router : public RoutedTest {};
class ExpertsInHalves : public RoutedTest {};
class ExpertsInSlabs : public RoutedTest {};
class ExpertsInOddTiles : public RoutedTest {};
class ExpertsInOtherTypes : public RoutedTest {};

TEST_P(Router, IsExactInF32) {
  const Problem size = routed(shape_with_experts(false), Operation::router);
  if (beyond_the_card(size)) GTEST_SKIP() << "not for this card";
  EXPECT_LE(router(device(), size)->check(choice(size)).error, 4e-6);
}

TEST_P(ExpertsInHalves, MatchTheOracleWithSkewedRouting) {
  expect_correct_experts(shape_with_experts(false), {}, RoutingSkew::skewed);
}

TEST_P(ExpertsInHalves, MatchItWithAllTokensOnTheSameExperts) {
  expect_correct_experts(shape_with_experts(false), {}, RoutingSkew::all_tied);
}

TEST_P(ExpertsInHalves, SlowMatchItWithOneExpertOrAllAndNoSharedOne) {
  ModelShape shape = shape_with_experts(false);
  shape.mlp = 8;
  shape.experts_per_token = 1;
  expect_correct_experts(shape, {}, RoutingSkew::all_tied);
  shape.experts_per_token = shape.experts;
  expect_correct_experts(shape, {}, RoutingSkew::even);
}

TEST_P(ExpertsInSlabs, MatchTheOracleInQ4KAndQ6K) {
  using enum WeightType;
  expect_correct_experts(shape_with_experts(true), part_of(q4_k, q4_k, q6_k), RoutingSkew::skewed);
}

TEST_P(ExpertsInSlabs, SlowMatchItWithAllTokensOnTheSameAndWithTypesThatDiffer) {
  using enum WeightType;
  const ModelShape shape = shape_with_experts(true);
  expect_correct_experts(shape, part_of(q4_k, q4_k, q6_k), RoutingSkew::all_tied);
  expect_correct_experts(shape, part_of(q4_k, q8_0, q5_k), RoutingSkew::even);
  expect_correct_experts(shape, part_of(bf16, q4_k, bf16), RoutingSkew::even);
}

TEST_P(ExpertsInOddTiles, SlowMatchTheOracle) {
  using enum WeightType;
  expect_correct_experts(shape_with_experts(true), part_of(q4_k, q4_k, q6_k), RoutingSkew::skewed);
}

TEST_P(ExpertsInOtherTypes, SlowMatchTheOracleInEveryType) {
  std::vector<WeightType> types;
  std::ranges::copy_if(all_weight_types, std::back_inserter(types), kernels::is_quantised);
  for (std::size_t i = 0; i < types.size(); i += 2) {
    expect_correct_experts(shape_with_experts(true),
                           part_of(types[i], types[i], types[(i + 1) % types.size()]), RoutingSkew::even);
  }
}

TEST_P(ExpertsInOtherTypes, MatchTheOracleWhereTheyFillNoSlabs) {
  ModelShape shape = shape_with_experts(true);
  shape.expert_width = 96;
  expect_correct_experts(shape, part_of(WeightType::q4_k, WeightType::q4_k, WeightType::q8_0),
                         RoutingSkew::even);
}

const std::vector<Bench> routers{{.sm = 61, .settings = {"variant=gemv"}, .title = "gemv_1"},
                                 {.sm = 90, .settings = {"variant=gemv"}, .title = "gemv_21"},
                                 {.sm = 80, .settings = {"variant=cublaslt"}, .title = "cublaslt_32"}};
INSTANTIATE_TEST_SUITE_P(Simulated, Router, testing::ValuesIn(routers), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Router, testing::ValuesIn(on_the_gpu(routers)), OnDevice::name);

const std::vector<Bench> expert_variants{
    {.sm = 90, .settings = {"variant=fused"}, .title = "fused_1"},
    {.sm = 60, .settings = {"variant=fused", "down_slabs_per_warp=2"}, .title = "fused_3"},
    {.sm = 70, .settings = {"variant=scalar"}, .title = "scalar_11"},
    {.sm = 75, .settings = {"variant=mma"}, .title = "mma_21"},
    {.sm = 90, .settings = {"variant=wgmma", "tile_tokens=64"}, .title = "wgmma_70"}};

std::vector<Bench> expert_variants_of_a_card() {
  std::vector<Bench> benches = expert_variants;
  benches.push_back({.settings = {"variant=fused"}, .title = "fused_16"});
  benches.push_back({.settings = {"variant=mma"}, .title = "mma_1024"});
  benches.push_back({.settings = {"variant=wgmma", "tile_tokens=128"}, .title = "wgmma_2048"});
  benches.push_back({.settings = {"variant=wgmma"}, .title = "wgmma_800"});
  return on_the_gpu(benches);
}

INSTANTIATE_TEST_SUITE_P(Simulated, ExpertsInHalves, testing::ValuesIn(expert_variants), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Simulated, ExpertsInSlabs, testing::ValuesIn(expert_variants), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, ExpertsInHalves, testing::ValuesIn(expert_variants_of_a_card()),
                         OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, ExpertsInSlabs, testing::ValuesIn(expert_variants_of_a_card()), OnDevice::name);

const std::vector<Bench> odd_tiles{
    {.sm = 90, .settings = {"variant=wgmma", "tile_tokens=80"}, .title = "wgmma_100"}};
INSTANTIATE_TEST_SUITE_P(Simulated, ExpertsInOddTiles, testing::ValuesIn(odd_tiles), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, ExpertsInOddTiles, testing::ValuesIn(on_the_gpu(odd_tiles)), OnDevice::name);

const std::vector<Bench> variants_for_other_types{
    {.sm = 80, .settings = {"variant=fused"}, .title = "fused_1"},
    {.sm = 80, .settings = {"variant=mma"}, .title = "mma_5"}};
INSTANTIATE_TEST_SUITE_P(Simulated, ExpertsInOtherTypes, testing::ValuesIn(variants_for_other_types),
                         OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, ExpertsInOtherTypes, testing::ValuesIn(on_the_gpu(variants_for_other_types)),
                         OnDevice::name);

TEST(ExpertTasks, AreNamedByTheirThreeTypes) {
  const Task task{Operation::experts, part_of(WeightType::q4_k, WeightType::bf16, WeightType::q6_k)};
  EXPECT_EQ(name_of(task), "experts:q4_k:half:q6_k");
  EXPECT_EQ(parse_task(name_of(task)), task);
  EXPECT_EQ(parse_task("experts"), Task{Operation::experts});
  for (const char* name :
       {"experts:q4_k", "experts:half:half:half", "experts:q4_k:q4_k:q4_k:a8", "router:q4_k"})
    EXPECT_EQ(parse_task(name), std::nullopt) << name;
}

TEST(ExpertTasks, HaveADefaultAndFewCandidatesOnEveryGeneration) {
  for (const char* name : {"35B-A3B", "35B-A3B:Q4_K_M", "35B-A3B:IQ3_XXS"}) {
    const ModelShape shape = released_shape(name).value();
    for (const Key& key : tuning_keys(shape)) {
      EXPECT_NE(record_of(key.operation).place, OperationRecord::Place::dense_mlps) << name;
      if (record_of(key.operation).place != OperationRecord::Place::expert_layers) continue;
      for (const int sm : {60, 75, 86, 90, 120}) {
        const Problem size{shape, target_for(sm), key};
        EXPECT_EQ(objection_to(size, default_choice(size)), std::nullopt) << name << " on sm_" << sm;
        EXPECT_LE(candidates(size).size(), 32);
      }
    }
  }
}

TEST(ExpertTasks, AreInvalidForADenseModel) {
  for (const Operation operation : {Operation::router, Operation::experts}) {
    for (const VariantPointer& variant : variants_of({operation}))
      EXPECT_EQ(variant->fit({awkward_shape(), target_for(90), {operation, 32}}), Variant::Fit::none);
  }
}

TEST(OperationRecords, StandAtTheirNumbers) {
  for (std::size_t i = 0; i < all_operations.size(); ++i)
    EXPECT_EQ(static_cast<std::size_t>(all_operations.at(i).operation), i);
}

}  // namespace
}  // namespace deltatune
