// CPU references for the operations, written from their definitions in float64.
#pragma once

#include <span>
#include <vector>

namespace deltatune::oracle {

using Values = std::vector<double>;

double sigmoid(double x);
double silu(double x);
double dot(std::span<const double> a, std::span<const double> b);

/// x / sqrt(sum of squares / divisor + epsilon): an RMS norm, or with a divisor of 1 an L2 norm.
Values normalised(Values x, double divisor, double epsilon);
Values times(Values x, std::span<const double> factors);

/// Each run of 128 values is scaled so that its largest is 448, rounded to E4M3, and scaled back.
Values rounded_to_fp8(Values x);

/// RoPE on the first `2 * turns_per_position.size()` channels.
Values rotated(Values x, std::span<const double> turns_per_position, int position);

/// softmax(keys q / sqrt(width)) values
Values attend(const Values& query, std::span<const Values> keys, std::span<const Values> values);

/// The gated delta rule for one head.
class DeltaRule {
 public:
  /// States are [value][key], as on the device.
  DeltaRule(const Values& state, std::size_t width);

  Values info(const Values& q, const Values& k, const Values& v, double log_decay, double beta);
  [[nodiscard]] Values state() const { return transposed(by_key_); }

 private:
  [[nodiscard]] Values transposed(const Values& matrix) const;

  std::size_t width_;
  Values by_key_;
};

/// The relative L2 error of several pieces, together and at its worst. NaN if any value is not finite.
class Deviation {
 public:
  void add(std::span<const float> actual, std::span<const double> expected);

  [[nodiscard]] double overall() const;
  [[nodiscard]] double worst() const { return worst_; }

 private:
  double error_ = 0, norm_ = 0, worst_ = 0;
};

/// The larger, or NaN if either is.
double worse(double a, double b);

}  // namespace deltatune::oracle
