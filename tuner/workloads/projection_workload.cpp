#include <algorithm>
#include <cmath>

#include "runtime/support/parallel.hpp"
#include "tuner/workloads/operations.hpp"

namespace deltatune {
namespace {

class ProjectionWorkload : public Rig {
 public:
  ProjectionWorkload(Device& device, const Problem& problem) : Rig(device, problem) {
    results_ = {out_};
    // A diagonal of runs across the output meets every band of rows and of columns.
    const int samples = rows_ == 1 ? 8 : 64;
    const int length = std::min(projection_.outputs, std::max(64, ceil_div(projection_.outputs, samples)));
    output_samples_.resize(samples);
    parallel_for(samples, [&](std::size_t i) {
      const std::size_t row = (rows_ - 1) * i / (samples - 1);
      const std::size_t first = (projection_.outputs - length) * (i * 27 % samples) / (samples - 1);
      output_samples_[i].add(out_, row * projection_.outputs + first, expected(row, first, length));
    });
  }

 private:
  [[nodiscard]] Operands operands(int run) const override {
    return ProjectionOperands{projection_,
                              in_.data,
                              {scale_.as<float>(), problem_.shape.norm_epsilon},
                              weights_.part(run % copies_ * weight_size_, 0).as<Half>(),
                              out_.data};
  }

  [[nodiscard]] int runs_timed_together() const override { return copies_; }
  void prepare() override { projection_.normed() ? out_.poison() : out_.tile(before_.values()); }

  [[nodiscard]] oracle::Values expected(std::size_t row, std::size_t first, int length) const {
    const std::size_t inputs = projection_.inputs;
    oracle::Values x = in_values_.run(row * inputs, inputs);
    if (projection_.normed()) {
      x = oracle::times(oracle::normalised(x, projection_.inputs, problem_.shape.norm_epsilon),
                        scale_values_.run(0, inputs));
    }
    const auto product = [&](std::size_t output) {
      return oracle::dot(x, weight_values_.run(output * inputs, inputs));
    };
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

  Projection projection_ = projection_of(problem_.shape, problem_.key.operation);
  std::size_t rows_ = problem_.key.tokens;
  std::size_t weight_size_ = std::size_t{1} * projection_.weight_rows() * projection_.inputs;

  /// Enough to push each other out of L2, as a real pass's layers do.
  int copies_ = static_cast<int>(std::clamp<std::size_t>(device_.info().l2_bytes / weight_size_ + 1, 2, 32));

  DataType residual_ = residual_type(problem_.target);
  Pattern in_values_{projection_.normed() ? residual_ : half_, noise(1, noise_period)};
  Pattern scale_values_{DataType::f32, noise(2, projection_.inputs, 0.1F, 1)};
  Pattern weight_values_{half_,
                         noise(3, noise_period, 1 / std::sqrt(static_cast<float>(projection_.inputs)))};
  Pattern before_{residual_, noise(4, noise_period)};

  DeviceSpan in_ = upload(in_values_, rows_* projection_.inputs);
  DeviceSpan scale_ = upload(scale_values_);
  DeviceSpan weights_ = upload(weight_values_, copies_* weight_size_);
  DeviceSpan out_ = allocate(projection_.normed() ? half_ : residual_, rows_* projection_.outputs);
};

}  // namespace

std::unique_ptr<Rig> projection(Device& device, const Problem& problem) {
  return std::make_unique<ProjectionWorkload>(device, problem);
}

}  // namespace deltatune
