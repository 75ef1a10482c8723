#include "tuner/compare/verdict.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace deltatune {
namespace {

constexpr double assumed_spread = 0.1;
constexpr double median_inefficiency = 1.2533;  // Its standard error against the mean's: sqrt(pi / 2).
constexpr double rounding_slack = 1e-9;         // A change of exactly the margin is within it in any unit.

double square(double value) { return value * value; }

/// Student's two-sided 95% quantile. Past the table, 1.96 + 2.5 / n is within 0.5%.
double t_quantile(double degrees_of_freedom) {
  constexpr std::array table{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306};
  if (degrees_of_freedom > table.size()) return 1.96 + 2.5 / degrees_of_freedom;
  return table.at(std::max(std::lround(degrees_of_freedom), 1L) - 1);
}

double noise_between(const Estimate& a, const Estimate& b) {
  const double error = std::hypot(a.standard_error, b.standard_error);
  if (error == 0) return 0;
  const auto share = [&](const Estimate& side) {
    return square(square(side.standard_error / error)) / side.degrees_of_freedom;
  };
  return error * t_quantile(1 / (share(a) + share(b)));
}

}  // namespace

Estimate estimate_from_samples(std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  const std::size_t count = seconds.size();
  const double median = std::midpoint(seconds.at((count - 1) / 2), seconds.at(count / 2));
  if (count == 1) return estimate_from_summary(median, 0, 1);

  const std::size_t cut = count / 5;
  const double low = seconds[cut], high = seconds[count - 1 - cut];
  for (double& value : seconds) value = std::clamp(value, low, high);
  const double mean = std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(count);
  double squares = 0;
  for (const double value : seconds) squares += square(value - mean);
  const auto kept = static_cast<double>(count - 2 * cut);
  return estimate_from_summary(median, std::sqrt(squares / (kept - 1)), kept);
}

Estimate estimate_from_summary(double seconds, double deviation, double repetitions) {
  if (repetitions < 2) return {seconds, assumed_spread * seconds, std::numeric_limits<double>::infinity()};
  return {seconds, median_inefficiency * deviation / std::sqrt(repetitions), repetitions - 1};
}

std::string_view name_of(Verdict verdict) {
  constexpr std::array names{"slower", "faster", "same", "unsure"};
  return names.at(static_cast<std::size_t>(verdict));
}

Change judge(const Estimate& baseline, const Estimate& other, double margin) {
  const double difference = std::abs(other.seconds - baseline.seconds);
  const double ratio = difference == 0 ? 1 : other.seconds / baseline.seconds;
  if (std::abs(ratio - 1) <= margin + rounding_slack) return {ratio, Verdict::same};
  if (difference <= noise_between(baseline, other)) return {ratio, Verdict::unsure};
  return {ratio, ratio > 1 ? Verdict::slower : Verdict::faster};
}

}  // namespace deltatune
