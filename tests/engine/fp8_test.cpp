#include <cmath>
#include <numeric>

#include "runtime/reference/cpu_backend.hpp"
#include "tests/engine/engine_test.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/model/fp8_copy.hpp"

namespace deltatune {
namespace {

std::vector<double> log_softmax_of(const std::vector<float>& logits) {
  std::vector<double> logprobs(logits.begin(), logits.end());
  const double total = std::transform_reduce(logprobs.begin(), logprobs.end(), 0.0, std::plus(),
                                             [](double x) { return std::exp(x); });
  for (double& value : logprobs) value -= std::log(total);
  return logprobs;
}

/// KL(expected || actual), in nats.
double kl_divergence(const std::vector<float>& expected, const std::vector<float>& actual) {
  const std::vector<double> p = log_softmax_of(expected), q = log_softmax_of(actual);
  return std::transform_reduce(p.begin(), p.end(), q.begin(), 0.0, std::plus(),
                               [](double own, double other) { return std::exp(own) * (own - other); });
}

class Fp8Models : public EngineTest {
 protected:
  /// After each piece of the model's longest text, and after a decode step. FP8 activations are held to their
  /// limit over all those logits together: the rounding alone, in float32, takes some single tokens past it.
  void expect_the_logits_of_the_cpu(const char* model, ScalesBy by) {
    const Sandbox box;
    const Checkpoint checkpoint = open_checkpoint(Fp8Copy(model, by).save(box.path("fp8")));
    const bool in_fp8 = GetParam().title != "sixteen_bits";
    if (in_fp8 && (!target().has_fp8() || target().has_wgmma() != (GetParam().title == "wgmma")))
      GTEST_SKIP() << "not for this card";
    const IdList text = std::ranges::max(expected_cases(model), {}, [](const ExpectedCase& each) {
                          return each.ids.size();
                        }).ids;
    const auto reference = make_cpu_backend(checkpoint);
    const auto backend = engine(checkpoint);
    const auto expected = reference->start(1024, nullptr), sequence = backend->start(1024, nullptr);

    std::vector<std::size_t> pieces(on_gpu() ? 20 : 8, 32);
    if (on_gpu()) pieces.push_back(300);
    pieces.push_back(1);
    std::vector<float> all_logits, all_expected;
    double worst = 0, divergence = 0;
    for (const std::size_t tokens : pieces) {
      ASSERT_LE(sequence->length() + tokens, text.size());
      const auto ids = std::span(text).subspan(sequence->length(), tokens);
      for (SequenceState* each : {sequence.get(), expected.get()}) each->append(ids);
      std::ranges::copy(sequence->logits(), std::back_inserter(all_logits));
      std::ranges::copy(expected->logits(), std::back_inserter(all_expected));
      worst = std::max(worst, relative_distance(sequence->logits(), expected->logits()));
      divergence +=
          kl_divergence(expected->logits(), sequence->logits()) / static_cast<double>(pieces.size());
    }
    const double error = relative_distance(all_logits, all_expected);
    EXPECT_LE(error, 0.08);
    // In BF16, models with experts have a limit of their own, as rounding can swap a token's last expert.
    const bool is_routed = checkpoint.shape.experts > 0 && target().half_type() == DataType::bf16;
    EXPECT_TRUE(in_fp8 || worst <= (is_routed ? 0.04 : tolerance())) << worst;
    RecordProperty("error", fmt::format("{:.4f}", error));
    RecordProperty("worst_error", fmt::format("{:.4f}", worst));
    RecordProperty("kl_divergence", fmt::format("{:.5f}", divergence));
  }
};

TEST_P(Fp8Models, SlowRunADenseModelAsTheCpuDoes) {
  expect_the_logits_of_the_cpu(DELTATUNE_TEST_DATA "/tiny-model", ScalesBy::tile);
}

TEST_P(Fp8Models, SlowRunExpertsAsTheCpuDoes) {
  expect_the_logits_of_the_cpu(DELTATUNE_TEST_DATA "/tiny-moe", ScalesBy::row);
}

/// These models are too small for the defaults to multiply in FP8.
const std::vector<Bench> fp8_plans{{.sm = 90, .settings = {"activation_bits=16"}, .title = "sixteen_bits"},
                                   {.sm = 90, .settings = {"variant=fp8_wgmma"}, .title = "wgmma"},
                                   {.sm = 89, .settings = {"variant=fp8_mma"}, .title = "mma"}};
INSTANTIATE_TEST_SUITE_P(Simulated, Fp8Models, testing::ValuesIn(fp8_plans), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(SimulatedInF16, Fp8Models, testing::Values(Bench{.sm = 61, .title = "sixteen_bits"}),
                         OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Fp8Models, testing::ValuesIn(on_the_gpu(fp8_plans)), OnDevice::name);

}  // namespace
}  // namespace deltatune
