#include "tests/ops/variant_test.hpp"

namespace deltatune {
namespace {

class Projections : public VariantTest {};

TEST_P(Projections, GiveEachEpilogue) {
  const std::string& title = GetParam().title;
  const int tokens = title == "mat_vec" ? 1 : title == "eight_rows" ? 8 : title == "three_tiles" ? 48 : 288;
  for (const Operation operation : {Operation::deltanet_in, Operation::mlp_up, Operation::mlp_down}) {
    const Problem size = problem(awkward_shape(), operation, tokens);
    if (operation == Operation::mlp_down && (title == "wgmma_overlapping" || title.ends_with("norming")))
      continue;
    if (operation != Operation::mlp_down && title.ends_with("split")) continue;
    if (beyond_the_card(size)) GTEST_SKIP() << "not for this card";
    expect_correct(*projection(device(), size), size);
  }
}

const std::vector<Bench> projection_variants{
    {.sm = 61, .settings = {"variant=cublaslt"}, .title = "cublaslt"},
    {.sm = 80, .settings = {"variant=gemm_ex"}, .title = "gemm_ex"},
    {.sm = 61, .settings = {"variant=mat_vec", "outputs_per_warp=4"}, .title = "mat_vec"},
    {.sm = 80, .settings = {"variant=few_rows", "warps=4"}, .title = "eight_rows"},
    {.sm = 80, .settings = {"variant=few_rows", "warps=2"}, .title = "three_tiles"},
    {.sm = 90,
     .settings = {"variant=wgmma", "tile_rows=128", "tile_columns=192", "take_turns=1"},
     .title = "wgmma_in_turns"},
    {.sm = 75, .settings = {"variant=mma"}, .title = "mma"},
    {.sm = 80,
     .settings = {"variant=mma", "tile_rows=64", "tile_columns=64", "stages=3"},
     .title = "mma_smallest"},
    {.sm = 80, .settings = {"variant=mma", "tile_columns=256", "norm_inside=1"}, .title = "mma_norming"},
    {.sm = 90,
     .settings = {"variant=wgmma", "tile_rows=64", "tile_columns=128", "take_turns=1", "norm_inside=1"},
     .title = "wgmma_in_turns_norming"},
    {.sm = 90,
     .settings = {"variant=wgmma", "tile_rows=128", "tile_columns=256", "take_turns=0", "norm_inside=1"},
     .title = "wgmma_norming"},
    {.sm = 90,
     .settings = {"variant=wgmma", "tile_rows=128", "tile_columns=64", "take_turns=0", "input_splits=3"},
     .title = "wgmma_split"},
    {.sm = 90, .settings = {"variant=wgmma", "tile_rows=64", "tile_columns=128"}, .title = "wgmma"},
    {.sm = 90, .settings = {"variant=wgmma", "tile_rows=128", "tile_columns=256"}, .title = "wgmma_widest"},
    {.sm = 90,
     .settings = {"variant=wgmma", "tile_rows=128", "tile_columns=224"},
     .title = "wgmma_overlapping"},
};
INSTANTIATE_TEST_SUITE_P(Simulated, Projections, testing::ValuesIn(projection_variants), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Projections, testing::ValuesIn(on_the_gpu(projection_variants)),
                         OnDevice::name);

}  // namespace
}  // namespace deltatune
