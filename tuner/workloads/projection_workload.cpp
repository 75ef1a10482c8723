#include <algorithm>

#include "runtime/engine/matrix.hpp"
#include "runtime/support/parallel.hpp"
#include "tuner/workloads/operations.hpp"
#include "tuner/workloads/seeded_rows.hpp"

namespace deltatune {
namespace {

class ProjectionWorkload : public OpBenchmark {
 public:
  ProjectionWorkload(Device& device, const Problem& problem, float outliers)
      : OpBenchmark(device, problem), outliers_(outliers) {
    upload_weights();
    results_ = {out_};
    output_samples_ = samples(false);
  }

 private:
  /// A diagonal of runs across the output meets every band of rows and of columns.
  [[nodiscard]] std::vector<Sample> samples(bool in_fp8) const {
    const int count = rows_ == 1 ? 8 : 64;
    const int length =
        std::min(projection_.outputs, std::clamp(ceil_div(projection_.outputs, count), 64, 4096));
    std::vector<Sample> runs(count);
    parallel_for(count, [&](std::size_t i) {
      const std::size_t row = (rows_ - 1) * i / (count - 1);
      const std::size_t first = (projection_.outputs - length) * (i * 27 % count) / (count - 1);
      runs[i].add(out_, row * projection_.outputs + first, expected(row, first, length, in_fp8));
    });
    return runs;
  }

  /// Rounding to FP8 errs by more than many a fault would, so the oracle rounds too.
  [[nodiscard]] const std::vector<Sample>& output_samples(const Choice& choice) override {
    if (!multiplies_in_fp8(choice)) return output_samples_;
    if (fp8_samples_.empty()) fp8_samples_ = samples(true);
    return fp8_samples_;
  }

  [[nodiscard]] std::vector<float> draw_inputs() const {
    constexpr std::size_t between_outliers = 331;
    std::vector<float> values = noise(1, noise_period);
    for (std::size_t i = 0; i < values.size(); i += between_outliers) values[i] *= outliers_;
    return values;
  }

  void upload_weights() {
    MatrixUploader uploader(device_);
    const Tensor tensor = matrix_.tensor(0, projection_.weight_rows());
    uploader.upload({{&tensor}, projection_.storage, tensor.rows, projection_.epilogue == Epilogue::swiglu},
                    weights_.get());
    for (int copy = 1; copy < copies_; ++copy)
      device_.copy(weights_.get() + copy * weight_stride_, weights_.get(), weight_stride_);
    device_.synchronize();
  }

  [[nodiscard]] Operands operands(int run) const override {
    return ProjectionOperands{projection_,
                              in_.data,
                              {scale_.as<float>(), problem_.shape.norm_epsilon},
                              weights_.get() + run % copies_ * weight_stride_,
                              out_.data};
  }

  [[nodiscard]] int runs_timed_together() const override { return copies_; }
  void prepare() override { projection_.normed() ? out_.poison() : out_.tile(before_.values()); }

  [[nodiscard]] oracle::Values expected(std::size_t row, std::size_t first, int length, bool in_fp8) const {
    const std::size_t inputs = projection_.inputs;
    oracle::Values x = in_values_.run(row * inputs, inputs);
    if (projection_.normed()) {
      x = oracle::times(oracle::normalised(x, projection_.inputs, problem_.shape.norm_epsilon),
                        scale_values_.run(0, inputs));
    }
    if (in_fp8) x = oracle::rounded_to_fp8(x);
    const auto product = [&](std::size_t output) { return oracle::dot(x, matrix_.row(output)); };
    oracle::Values result;
    for (std::size_t output = first; output < first + length; ++output) {
      double value = product(output);
      if (projection_.epilogue == Epilogue::swiglu)
        value = oracle::silu(value) * product(projection_.outputs + output);
      if (projection_.epilogue == Epilogue::add_to_residual)
        value += before_[row * projection_.outputs + output];
      result.push_back(value);
    }
    return result;
  }

  float outliers_;
  std::vector<Sample> fp8_samples_;
  Projection projection_ = projection_of(problem_);
  std::size_t rows_ = problem_.key.tokens;
  std::size_t weight_stride_ = (projection_.weight_bytes() + 255) / 256 * 256;

  /// Enough copies of the weights to evict each other from L2, as a real pass's layers do.
  int copies_ =
      static_cast<int>(std::clamp<std::size_t>(2 * device_.info().l2_bytes / weight_stride_ + 1, 2, 32));

  DataType residual_ = residual_type(problem_.target);
  Pattern in_values_{projection_.normed() ? residual_ : half_, draw_inputs()};
  Pattern scale_values_{DataType::f32, noise(2, projection_.inputs, 0.1F, 1)};
  SeededRows matrix_{problem_.key.part.type.value_or(weight_type_of(half_)), projection_.inputs, 3};
  Pattern before_{residual_, noise(4, noise_period)};

  DeviceSpan in_ = upload(in_values_, rows_* projection_.inputs);
  DeviceSpan scale_ = upload(scale_values_);
  Buffer weights_ = device_.allocate(copies_ * weight_stride_);
  DeviceSpan out_ = allocate(output_type(projection_, problem_.target), rows_* projection_.outputs);
};

}  // namespace

std::unique_ptr<OpBenchmark> projection(Device& device, const Problem& problem, float outliers) {
  return std::make_unique<ProjectionWorkload>(device, problem, outliers);
}

}  // namespace deltatune
