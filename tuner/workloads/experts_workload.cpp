#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/engine/expert_weights.hpp"
#include "runtime/support/parallel.hpp"
#include "tuner/workloads/operations.hpp"
#include "tuner/workloads/seeded_rows.hpp"

namespace deltatune {
namespace {

/// Up to 64 rows, evenly spread from the first to the last.
std::vector<std::size_t> rows_to_check(std::size_t rows) {
  std::vector<std::size_t> picked(std::min<std::size_t>(rows, 64));
  for (std::size_t i = 1; i < picked.size(); ++i) picked[i] = (rows - 1) * i / (picked.size() - 1);
  return picked;
}

class RouterWorkload : public OpBenchmark {
 public:
  RouterWorkload(Device& device, const Problem& problem) : OpBenchmark(device, problem) {
    results_ = {logits_};
    const std::vector<std::size_t> rows = rows_to_check(rows_);
    output_samples_.resize(rows.size());
    parallel_for(rows.size(), [&](std::size_t i) {
      const oracle::Values x = in_values_.run(rows[i] * hidden_, hidden_);
      oracle::Values expected;
      for (std::size_t output = 0; output < outputs_; ++output)
        expected.push_back(oracle::dot(x, weight_values_.run(output * hidden_, hidden_)));
      output_samples_[i].add(logits_, rows[i] * outputs_, expected);
    });
  }

 private:
  [[nodiscard]] Operands operands(int run) const override {
    return RouterOperands{in_.data, weights_.as<float>() + run * outputs_ * hidden_, logits_.as<float>()};
  }

  [[nodiscard]] int runs_timed_together() const override { return copies_; }
  void prepare() override { logits_.poison(); }

  std::size_t rows_ = problem_.key.tokens;
  std::size_t hidden_ = problem_.shape.hidden;
  std::size_t outputs_ = routing_of(problem_.shape).logits();
  int copies_ = problem_.key.tokens <= few_tokens ? 32 : 6;  ///< Cold weights matter only to a few tokens.

  Pattern in_values_{residual_type(problem_.target), noise(1, noise_period)};
  Pattern weight_values_{DataType::f32, noise(2, noise_period, 0.03F)};
  DeviceSpan in_ = upload(in_values_, rows_* hidden_);
  DeviceSpan weights_ = upload(weight_values_, copies_* outputs_* hidden_);
  DeviceSpan logits_ = allocate(DataType::f32, rows_* outputs_);
};

class ExpertsWorkload : public OpBenchmark {
 public:
  ExpertsWorkload(Device& device, const Problem& problem, RoutingSkew skew)
      : OpBenchmark(device, problem), logit_values_(draw_logits(skew)), logits_(upload(logit_values_)) {
    upload_experts();
    results_ = {residual_};
    const std::vector<std::size_t> rows = rows_to_check(rows_);
    output_samples_.resize(rows.size());
    parallel_for(rows.size(), [&](std::size_t i) {
      output_samples_[i].add(residual_, rows[i] * hidden_, expected(rows[i]));
    });
  }

 private:
  /// Small, so that the experts' results outweigh the residual that they are added to.
  static constexpr float residual_deviation = 0.05F;

  /// Experts repeat with this period, which saves most of the upload.
  static constexpr int different_experts = 13;

  static std::size_t first_row_of(int expert) { return std::size_t{9} * (expert % different_experts); }

  /// For every run. Each expert has a bias, the same for all tokens.
  [[nodiscard]] Pattern draw_logits(RoutingSkew skew) const {
    const std::size_t width = routing_.logits();
    const std::vector<float> biases = noise(5, width);
    std::vector<float> logits = noise(6, runs_ * rows_ * width);
    for (std::size_t i = 0; i < logits.size(); ++i) {
      const std::size_t run = i / (rows_ * width);
      if (skew == RoutingSkew::skewed || (skew == RoutingSkew::both && run % 2 == 0))
        logits[i] += biases[i % width];
      if (skew == RoutingSkew::all_tied) logits[i] = 1;
      logits[i] *= residual_deviation;
    }
    return {DataType::f32, logits};
  }

  void upload_experts() {
    const ModelShape& shape = problem_.shape;
    MatrixUploader uploader(device_);
    for (int expert = 0; expert < routing_.groups(); ++expert) {
      std::byte* slot = weights_.get() + expert * layout_.bytes;
      if (expert >= different_experts) {
        device_.copy(slot, slot - different_experts * layout_.bytes, layout_.bytes);
        continue;
      }
      const std::size_t first = first_row_of(expert);
      upload_expert(uploader, layout_,
                    {gate_.tensor(first, shape.expert_width), up_.tensor(first, shape.expert_width),
                     down_.tensor(first, shape.hidden)},
                    slot);
    }
    device_.synchronize();
  }

  [[nodiscard]] Operands operands(int run) const override {
    return ExpertOperands{residual_.data,
                          {scale_.as<float>(), problem_.shape.norm_epsilon},
                          logits_.as<float>() + run * rows_ * routing_.logits(),
                          {weights_.get(), routing_.with_shared != 0}};
  }

  [[nodiscard]] int runs_timed_together() const override { return runs_; }
  void prepare() override { residual_.tile(before_.values()); }

  [[nodiscard]] oracle::Values expected(std::size_t row) const {
    oracle::Values result = before_.run(row * hidden_, hidden_);
    const double inverse_rms = 1 / std::sqrt(oracle::dot(result, result) / static_cast<double>(hidden_) +
                                             problem_.shape.norm_epsilon);
    const oracle::Values x =
        oracle::times(oracle::normalised(result, problem_.shape.hidden, problem_.shape.norm_epsilon),
                      scale_values_.run(0, hidden_));
    const auto add = [&](int expert, double weight) {
      const std::size_t first = first_row_of(expert);
      oracle::Values gates = gate_.times(x, first, problem_.shape.expert_width);
      std::ranges::transform(gates, gates.begin(), oracle::silu);
      const oracle::Values out =
          down_.times(oracle::times(gates, up_.times(x, first, gates.size())), first, hidden_);
      for (std::size_t i = 0; i < hidden_; ++i) result[i] += weight * out[i];
    };

    const oracle::Values logits = logit_values_.run(row * routing_.logits(), routing_.logits());
    std::vector<int> picks(routing_.experts);
    std::iota(picks.begin(), picks.end(), 0);
    std::ranges::stable_sort(picks, std::greater(), [&](int expert) { return logits[expert]; });
    picks.resize(routing_.top_k);
    double total = 0;
    for (const int expert : picks) total += std::exp(logits[expert] * inverse_rms);
    for (const int expert : picks) add(expert, std::exp(logits[expert] * inverse_rms) / total);
    if (routing_.with_shared != 0)
      add(routing_.experts, oracle::sigmoid(logits[routing_.experts] * inverse_rms));
    return result;
  }

  [[nodiscard]] WeightType or_half(std::optional<WeightType> type) const {
    return type.value_or(weight_type_of(half_));
  }

  std::size_t rows_ = problem_.key.tokens;
  std::size_t hidden_ = problem_.shape.hidden;
  kernels::Routing routing_ = routing_of(problem_.shape, is_shared_expert_alike(problem_.shape, 0));
  ExpertLayout layout_{problem_.shape, problem_.key.part};

  /// Each run picks other experts. A few tokens need many runs to evict their weights from L2.
  int runs_ = problem_.key.tokens <= few_tokens ? 16 : 2;

  SeededRows gate_{or_half(problem_.key.part.type), problem_.shape.hidden, 1};
  SeededRows up_{or_half(problem_.key.part.up_type), problem_.shape.hidden, 2};
  SeededRows down_{or_half(problem_.key.part.down_type), problem_.shape.expert_width, 3};
  Pattern scale_values_{DataType::f32, noise(2, hidden_, 0.1F, 1)};
  Pattern before_{residual_type(problem_.target), noise(4, noise_period, residual_deviation)};
  Pattern logit_values_;

  DeviceSpan logits_;
  DeviceSpan scale_ = upload(scale_values_);
  DeviceSpan residual_ = allocate(before_.type(), rows_* hidden_);
  Buffer weights_ = device_.allocate(routing_.groups() * layout_.bytes);
};

}  // namespace

std::unique_ptr<OpBenchmark> router(Device& device, const Problem& problem) {
  return std::make_unique<RouterWorkload>(device, problem);
}

std::unique_ptr<OpBenchmark> routed_experts(Device& device, const Problem& problem, RoutingSkew skew) {
  return std::make_unique<ExpertsWorkload>(device, problem, skew);
}

}  // namespace deltatune
