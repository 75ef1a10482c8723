#include "tuner/workloads/oracles.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

namespace deltatune::oracle {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }
double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

Values normalised(Values x, double divisor, double epsilon) {
  const double scale = 1 / std::sqrt(dot(x, x) / divisor + epsilon);
  for (double& value : x) value *= scale;
  return x;
}

Values times(Values x, std::span<const double> factors) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] *= factors[i];
  return x;
}

Values rounded_to_fp8(Values x) {
  constexpr std::size_t run = 128;
  const auto size = [](double value) { return std::abs(value); };
  for (std::size_t first = 0; first < x.size(); first += run) {
    const std::span<double> values = std::span(x).subspan(first, run);
    const double scale = size(std::ranges::max(values, {}, size)) / 448;
    if (scale == 0) continue;
    for (double& value : values) {
      const double spacing = std::ldexp(scale, std::ilogb(std::max(size(value) / scale, 0x1p-6)) - 3);
      value = std::nearbyint(value / spacing) * spacing;
    }
  }
  return x;
}

Values rotated(Values x, std::span<const double> turns_per_position, int position) {
  const std::size_t pairs = turns_per_position.size();
  for (std::size_t i = 0; i < pairs; ++i) {
    const double angle = 2 * std::numbers::pi * turns_per_position[i] * position;
    const double first = x[i];
    x[i] = first * std::cos(angle) - x[pairs + i] * std::sin(angle);
    x[pairs + i] = x[pairs + i] * std::cos(angle) + first * std::sin(angle);
  }
  return x;
}

Values attend(const Values& query, std::span<const Values> keys, std::span<const Values> values) {
  Values result(query.size());
  double total = 0;
  for (std::size_t key = 0; key < keys.size(); ++key) {
    const double weight = std::exp(dot(query, keys[key]) / std::sqrt(query.size()));
    total += weight;
    for (std::size_t i = 0; i < result.size(); ++i) result[i] += weight * values[key][i];
  }
  for (double& value : result) value /= total;
  return result;
}

DeltaRule::DeltaRule(const Values& state, std::size_t width) : width_(width), by_key_(transposed(state)) {}

Values DeltaRule::info(const Values& q, const Values& k, const Values& v, double log_decay, double beta) {
  const double decay = std::exp(log_decay);
  Values update = v;
  for (std::size_t key = 0; key < width_; ++key) {
    const double factor = decay * k[key];
    for (std::size_t i = 0; i < width_; ++i) update[i] -= factor * by_key_[key * width_ + i];
  }
  Values out(width_);
  for (std::size_t key = 0; key < width_; ++key) {
    double* row = &by_key_[key * width_];
    const double written = beta * k[key];
    const double read = q[key] / std::sqrt(width_);
    for (std::size_t i = 0; i < width_; ++i) {
      row[i] = decay * row[i] + written * update[i];
      out[i] += read * row[i];
    }
  }
  return out;
}

Values DeltaRule::transposed(const Values& matrix) const {
  Values result(matrix.size());
  for (std::size_t i = 0; i < matrix.size(); ++i) result[i % width_ * width_ + i / width_] = matrix[i];
  return result;
}

void Deviation::add(std::span<const float> actual, std::span<const double> expected) {
  double error = 0;
  for (std::size_t i = 0; i < expected.size(); ++i)
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
  if (!std::isfinite(error)) error = std::numeric_limits<double>::quiet_NaN();
  const double norm = dot(expected, expected);
  error_ += error;
  norm_ += norm;
  worst_ = worse(worst_, std::sqrt(error / norm));
}

double Deviation::overall() const { return std::sqrt(error_ / norm_); }

double worse(double a, double b) { return std::isnan(b) ? b : std::max(a, b); }

}  // namespace deltatune::oracle
