#include "tests/engine/engine_test.hpp"

namespace deltatune {
namespace {

class TinyModel : public EngineTest {
 protected:
  void SetUp() override {
    EngineTest::SetUp();
    if (!IsSkipped()) skip_if_beyond_the_card(checkpoint_.shape);
  }

  void expect_the_logits_of_transformers(std::size_t shortest, std::size_t longest, std::size_t slice) {
    const auto backend = engine(checkpoint_);
    const auto sequence = backend->start(1100, nullptr);
    double worst = 0;
    for (const ExpectedCase& example : expected_cases(DELTATUNE_TEST_DATA "/tiny-model")) {
      const IdList& ids = example.ids;
      if (ids.size() < shortest || ids.size() > longest) continue;
      sequence->reset();
      append_in_slices(*sequence, ids, slice);
      const std::vector<float> logits = sequence->logits();
      const double error = relative_distance(logits, example.last_logits);
      EXPECT_LE(error, tolerance()) << ids.size() << " tokens in slices of " << slice;
      EXPECT_EQ(sequence->best_token(), std::max_element(logits.begin(), logits.end()) - logits.begin());
      worst = std::max(worst, error);
    }
    EXPECT_GT(worst, 0);
    RecordProperty(fmt::format("worst_error_in_slices_of_{}", slice), fmt::format("{:.4f}", worst));
  }

 private:
  Checkpoint checkpoint_ = open_checkpoint(DELTATUNE_TEST_DATA "/tiny-model");
};

TEST_P(TinyModel, GivesTheLogitsOfTransformers) {
  expect_the_logits_of_transformers(65, 65, all_tokens);
  expect_the_logits_of_transformers(8, 8, 5);
}

TEST_P(TinyModel, SlowGivesThemInEveryCaseAndSlice) {
  expect_the_logits_of_transformers(1, on_gpu() ? all_tokens : 300, all_tokens);
  expect_the_logits_of_transformers(1, on_gpu() ? all_tokens : 3, 1);
  expect_the_logits_of_transformers(1, on_gpu() ? all_tokens : 13, 5);
  expect_the_logits_of_transformers(65, on_gpu() ? all_tokens : 127, 64);
}

/// Between them, the generations' defaults and these settings use every variant.
const std::vector<Bench> plans{
    {.sm = 61, .title = "defaults"},
    {.sm = 70, .title = "defaults"},
    {.sm = 75, .title = "defaults"},
    {.sm = 90, .title = "defaults"},
    {.sm = 80,
     .settings = {"deltanet.variant=recurrent", "attention.variant=warp_per_row", "mlp_up.variant=gemm_ex",
                  "mlp_down.variant=gemm_ex"},
     .title = "plain"},
    {.sm = 80,
     .settings = {"deltanet.variant=scalar", "attention.variant=cublas", "mlp_up.variant=cublaslt",
                  "chunk_tokens=64", "slice_tokens=128"},
     .title = "in_pieces"},
    {.sm = 75, .settings = {"kv_bits=8"}, .title = "kv8"},
    {.sm = 90, .settings = {"kv_bits=8"}, .title = "kv8"},
};
INSTANTIATE_TEST_SUITE_P(Simulated, TinyModel, testing::ValuesIn(plans), OnDevice::name);

const std::vector<Bench> gpu_plans{
    {.title = "defaults"},
    plans[4],
    plans[5],
    plans[6],
    {.settings = {"variant=wmma"}, .title = "wmma"},
    {.settings = {"variant=mma", "segments=4", "key_splits=2"}, .title = "mma"},
    {.settings = {"variant=wgmma", "segments=4", "j_splits=1"}, .title = "wgmma"},
    {.settings = {"step.variant=persistent"}, .title = "persistent"},
};
INSTANTIATE_TEST_SUITE_P(Gpu, TinyModel, testing::ValuesIn(on_the_gpu(gpu_plans)), OnDevice::name);

}  // namespace
}  // namespace deltatune
