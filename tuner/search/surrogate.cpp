#include "tuner/search/surrogate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace deltatune {
namespace {

/// The share of a score's variance that no knob explains. Near ties make ranks noisy.
constexpr double score_noise = 0.1;

/// Over the length of the first.
double dot(const std::vector<float>& first, const std::vector<float>& second) {
  return std::transform_reduce(first.begin(), first.end(), second.begin(), 0.F);
}

double expected_improvement(double lead, double deviation) {
  const double z = lead / deviation;
  const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return lead * std::erfc(-z / std::numbers::sqrt2) / 2 + deviation * density;
}

}  // namespace

void Surrogate::catch_up(std::size_t candidate, Forecast& forecast) const {
  while (forecast.solved.size() < observed_.size()) {
    const Observation& seen = observed_[forecast.solved.size()];
    const double unexplained = space_->likeness(candidate, seen.candidate) - dot(seen.row, forecast.solved);
    const double weight = unexplained / seen.diagonal;
    forecast.solved.push_back(static_cast<float>(weight));
    forecast.variance = std::max(forecast.variance - weight * weight, 0.0);
  }
}

void Surrogate::consider(std::size_t candidate) { catch_up(candidate, forecasts_[candidate]); }

void Surrogate::observe(std::size_t candidate, double time) {
  consider(candidate);
  Forecast own = std::move(forecasts_.extract(candidate).mapped());
  observed_.push_back({candidate, time, std::move(own.solved), std::sqrt(own.variance + score_noise)});
  for (auto& [other, forecast] : forecasts_) catch_up(other, forecast);
}

std::vector<float> Surrogate::scores() const {
  std::vector<double> times;
  times.reserve(observed_.size());
  for (const Observation& seen : observed_) times.push_back(seen.time);
  std::ranges::sort(times);
  std::vector<float> all;
  for (const Observation& seen : observed_) {
    const auto [first, last] = std::equal_range(times.begin(), times.end(), seen.time);
    const double rank = static_cast<double>((first - times.begin()) + (last - times.begin()) + 1) / 2;
    all.push_back(static_cast<float>(-std::log(rank)));
  }
  return all;
}

std::vector<float> Surrogate::solve(std::vector<float> values) const {
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>((values[i] - dot(observed_[i].row, values)) / observed_[i].diagonal);
  }
  return values;
}

std::optional<std::size_t> Surrogate::most_promising() const {
  const std::vector<float> seen = scores();
  if (seen.empty() || std::ranges::min(seen) == std::ranges::max(seen)) return std::nullopt;

  // The mean and the spread of all candidates' scores, by generalised least squares.
  const std::vector<float> ones = solve(std::vector<float>(seen.size(), 1));
  std::vector<float> residuals = solve(seen);
  const double mean = dot(residuals, ones) / dot(ones, ones);
  for (std::size_t i = 0; i < ones.size(); ++i) residuals[i] -= static_cast<float>(mean) * ones[i];
  const double spread = dot(residuals, residuals) / static_cast<double>(seen.size());

  const double best = std::ranges::max(seen);
  std::optional<std::size_t> favourite;
  double largest_gain = 0;
  for (const auto& [candidate, forecast] : forecasts_) {
    const double lead = mean + dot(forecast.solved, residuals) - best;
    const double gain = expected_improvement(lead, std::sqrt(spread * (forecast.variance + score_noise)));
    if (gain > largest_gain) {
      largest_gain = gain;
      favourite = candidate;
    }
  }
  return favourite;
}

}  // namespace deltatune
