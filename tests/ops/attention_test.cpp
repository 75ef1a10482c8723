#include "runtime/ops/variant.hpp"
#include "tests/ops/variant_test.hpp"

namespace deltatune {
namespace {

class Attention : public VariantTest {
 protected:
  void check(int tokens, int context, int sequences = 1) {
    const Problem size = problem(awkward_shape(), Operation::attention, tokens, context, sequences);
    if (beyond_the_card(size)) GTEST_SKIP() << "not for this card";
    expect_correct(*attention_mixer(device(), size, tokens), size);
  }
};

TEST_P(Attention, StartsAPrompt) { check(91, 0); }
TEST_P(Attention, ContinuesFromTheCache) { check(21, 333); }
TEST_P(Attention, TakesOneToken) { check(1, 160); }
TEST_P(Attention, TakesSeveralSequences) { check(5, 100, 3); }
TEST_P(Attention, CrossesIntoANewPage) { check(3, kernels::page_tokens - 1); }
TEST_P(Attention, SlowReachesFarBack) { check(on_gpu() ? 300 : 3, 8300); }

TEST(AttentionDefaults, CanBeRecordedInAGraphOnEveryGeneration) {
  for (const int sm : known_generations) {
    const Problem size{released_shape("0.8B").value(), target_for(sm), {Operation::attention, 8192}};
    EXPECT_TRUE(find_variant(size.key.task(), default_choice(size).variant)->capturable()) << "sm_" << sm;
  }
}

const std::vector<Bench> attention_variants{
    {.sm = 61, .settings = {"variant=warp_per_row", "key_splits=1"}, .title = "warp_per_row"},
    {.sm = 80, .settings = {"variant=warp_per_row", "key_splits=2"}, .title = "warp_per_row_split"},
    {.sm = 61, .settings = {"variant=cublas", "query_block_tokens=64"}, .title = "cublas"},
    {.sm = 61, .settings = {"variant=scalar", "key_splits=1"}, .title = "scalar"},
    {.sm = 80,
     .settings = {"variant=scalar", "query_block=32", "key_block=64", "key_splits=4"},
     .title = "scalar_split"},
    {.sm = 70, .settings = {"variant=wmma", "query_block=64", "key_splits=1"}, .title = "wmma"},
    {.sm = 70, .settings = {"variant=wmma", "query_block=32", "key_splits=4"}, .title = "wmma_split"},
    {.sm = 80, .settings = {"variant=wmma", "query_block=16", "key_block=32"}, .title = "wmma_smallest"},
    {.sm = 75, .settings = {"variant=mma", "query_block=128", "key_splits=1"}, .title = "mma_held"},
    {.sm = 86, .settings = {"variant=mma", "query_block=128", "key_splits=2"}, .title = "mma_held_split"},
    {.sm = 75, .settings = {"variant=mma", "key_splits=16"}, .title = "mma_split"},
    {.sm = 80,
     .settings = {"variant=mma", "query_block=128", "key_block=32", "stages=2", "key_splits=1"},
     .title = "mma_staged"},
    {.sm = 90,
     .settings = {"variant=wgmma", "query_block=128", "key_block=80", "key_splits=1"},
     .title = "wgmma"},
    {.sm = 90,
     .settings = {"variant=wgmma", "query_block=64", "key_block=64", "key_splits=4"},
     .title = "wgmma_split"},
    {.sm = 61,
     .settings = {"kv_bits=8", "variant=warp_per_row", "key_splits=1"},
     .title = "kv8_warp_per_row"},
    {.sm = 61, .settings = {"kv_bits=8", "variant=cublas"}, .title = "kv8_cublas"},
    {.sm = 61, .settings = {"kv_bits=8", "variant=scalar", "key_splits=1"}, .title = "kv8_scalar"},
    {.sm = 70, .settings = {"kv_bits=8", "variant=wmma", "key_splits=1"}, .title = "kv8_wmma"},
    {.sm = 86,
     .settings = {"kv_bits=8", "variant=mma", "query_block=128", "key_splits=2"},
     .title = "kv8_mma"},
    {.sm = 90,
     .settings = {"kv_bits=8", "variant=wgmma", "query_block=128", "key_block=80", "key_splits=1"},
     .title = "kv8_wgmma"},
    {.sm = 90,
     .settings = {"kv_bits=8", "variant=wgmma", "query_block=64", "key_splits=4"},
     .title = "kv8_wgmma_split"},
    {.sm = 75, .settings = {"kv_bits=8", "variant=decode", "warps=4", "key_splits=1"}, .title = "kv8_decode"},
    {.sm = 90, .settings = {"kv_bits=8", "variant=decode", "key_splits=2"}, .title = "kv8_decode_split"},
};
INSTANTIATE_TEST_SUITE_P(Simulated, Attention, testing::ValuesIn(attention_variants), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Attention, testing::ValuesIn(on_the_gpu(attention_variants)), OnDevice::name);

}  // namespace
}  // namespace deltatune
