#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "runtime/engine/pass.hpp"
#include "runtime/engine/pass_dry_run.hpp"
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

/// The same tokens on a device and on the CPU.
struct Twins {
  std::unique_ptr<SequenceState> own, exact;

  Twins(Backend& device, Backend& cpu)
      : own(device.start(all_tokens, nullptr)), exact(cpu.start(all_tokens, nullptr)) {}

  [[nodiscard]] double error_after(std::span<const std::int32_t> ids) const {
    for (SequenceState* each : {own.get(), exact.get()}) each->append(ids);
    return relative_distance(own->logits(), exact->logits());
  }
};

class Fp8Models : public EngineTest {
 protected:
  void expect_the_logits_of_the_cpu(const char* model, ScalesBy by) {
    const Sandbox box;
    Fp8Copy copy(model, by);
    const bool in_fp8 = GetParam().title != "sixteen_bits";
    if (in_fp8 && (!target().has_fp8() || target().has_wgmma() != (GetParam().title == "wgmma")))
      GTEST_SKIP() << "not for this card";

    const std::vector<ExpectedCase> examples = expected_cases(model);
    const std::vector<double> errors = errors_after(examples, open_checkpoint(copy.save(box.path("fp8"))));
    EXPECT_THAT(errors, testing::Each(testing::Le(in_fp8 ? fp8_limit : tolerance())));
    RecordProperty("errors", fmt::format("{:.4f}", fmt::join(errors, " ")));

    // Somewhere in a text two experts nearly tie, and any rounding can swap them. Taking all leaves no tie.
    if (Json& config = copy.config["text_config"]; config.contains("num_experts"))
      config["num_experts_per_tok"] = config.at("num_experts");
    const Checkpoint checkpoint = open_checkpoint(copy.save(box.path("without-ties")));
    const auto reference = make_cpu_backend(checkpoint);
    const auto backend = engine(checkpoint);
    const double worst = worst_error_along(examples.back().ids, Twins(*backend, *reference));
    EXPECT_TRUE(in_fp8 || worst <= tolerance()) << worst;
  }

 private:
  static constexpr double fp8_limit = 0.08;

  [[nodiscard]] std::vector<double> errors_after(const std::vector<ExpectedCase>& examples,
                                                 const Checkpoint& checkpoint) const {
    const auto reference = make_cpu_backend(checkpoint);
    const auto backend = engine(checkpoint);
    std::vector<double> errors;
    for (const ExpectedCase& example : examples) {
      if (on_gpu() || example.ids.size() <= 64)
        errors.push_back(Twins(*backend, *reference).error_after(example.ids));
    }
    return errors;
  }

  /// After each piece of a text, and after a decode step. All those logits together are held to FP8's limit:
  /// the rounding alone, in float32, takes one token in fifty past it.
  static double worst_error_along(std::span<const std::int32_t> text, const Twins& twins) {
    std::vector<std::size_t> pieces(on_gpu() ? 20 : 8, 32);
    if (on_gpu()) pieces.push_back(300);
    pieces.push_back(1);
    std::vector<float> all_logits, all_expected;
    double worst = 0, divergence = 0;
    for (const std::size_t tokens : pieces) {
      worst = std::max(worst, twins.error_after(text.subspan(twins.own->length(), tokens)));
      std::ranges::copy(twins.own->logits(), std::back_inserter(all_logits));
      std::ranges::copy(twins.exact->logits(), std::back_inserter(all_expected));
      divergence +=
          kl_divergence(twins.exact->logits(), twins.own->logits()) / static_cast<double>(pieces.size());
    }
    const double error = relative_distance(all_logits, all_expected);
    EXPECT_LE(error, fp8_limit);
    RecordProperty("error", fmt::format("{:.4f}", error));
    RecordProperty("worst_error", fmt::format("{:.4f}", worst));
    RecordProperty("kl_divergence", fmt::format("{:.5f}", divergence));
    return worst;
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
INSTANTIATE_TEST_SUITE_P(SimulatedWithoutFp8, Fp8Models,
                         testing::Values(Bench{.sm = 61, .title = "sixteen_bits"},
                                         Bench{.sm = 86, .title = "sixteen_bits"}),
                         OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Fp8Models, testing::ValuesIn(on_the_gpu(fp8_plans)), OnDevice::name);

TEST(Fp8Passes, KeepTheFirstLayerIn16Bits) {
  const auto fp8_gemms_in = [](int layers) {
    ModelShape shape = released_shape("27B:FP8").value();
    shape = with_layers(shape, std::vector<int>(layers, 0));
    const Plan plan(shape, target_for(90));
    const std::vector<kernels::SequenceInfo> infos{{.tokens = 2048}};
    const BatchShape batch_shape = BatchShape::of(infos, {.residual = true});
    const HostHeader header(batch_shape, infos);
    DryRun pass;
    enqueue_pass({pass, plan}, {stand_in_weights(shape).weights, 0, nullptr, pass.scratch()}, batch_shape,
                 header.get(), header.get());
    EXPECT_THAT(pass.kernels, testing::IsSubsetOf(dry_run_passes(plan, 2048).kernels));
    return std::ranges::count_if(
        pass.kernels, [](const KernelSpec& kernel) { return kernel.label().starts_with("Fp8Gemm"); });
  };
  EXPECT_EQ(fp8_gemms_in(1), 0);
  EXPECT_EQ(fp8_gemms_in(2), 3);
}

}  // namespace
}  // namespace deltatune
