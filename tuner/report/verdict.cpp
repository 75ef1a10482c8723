#include "tuner/report/verdict.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace deltatune {
namespace {

constexpr double false_alarms_a_row = 0.01, false_alarms_a_file = 0.05;
constexpr double assumed_spread = 0.1;
constexpr double plain_ratio = 4.0 / 3;  // What two single runs of the assumed spread seldom show.
constexpr double hiccup_distance = 8;    // From the median, in units of the farthest ordinary run's.

double square(double value) { return value * value; }

double log_of(double seconds) { return std::log(std::max(seconds, 1e-18)); }

/// Drops outliers ("hiccups"), which are at most a fifth of the runs.
void drop_hiccups(std::vector<double>& logs, double median) {
  const auto distance = [&](double value) { return std::abs(value - median); };
  std::ranges::sort(logs, {}, distance);
  const double reach = hiccup_distance * distance(logs[logs.size() - 1 - logs.size() / 5]);
  std::erase_if(logs, [&](double value) { return distance(value) > reach; });
}

/// Every run against every other. The spread has no say here, so runs that are slower still cannot undo it,
/// and the more there are, the narrower the gap that will do.
bool is_plainly_slower(const Estimate& slow, const Estimate& fast) {
  const double runs = std::min(slow.repetitions, fast.repetitions);
  return slow.lowest - fast.highest > std::log(plain_ratio) / std::sqrt(runs);
}

double degrees_of_freedom(const Estimate& side) {
  return side.repetitions > 1 ? side.repetitions - 1 : std::numeric_limits<double>::infinity();
}

/// How often noise alone would make `slow` look this much slower: Welch's one-sided test, with the degrees of
/// freedom that he gave for variances that are themselves estimates.
double chance_of_noise(const Estimate& slow, const Estimate& fast) {
  const double error = std::hypot(slow.standard_error, fast.standard_error);
  if (error == 0) return slow.mean > fast.mean ? 0 : 1;
  const auto share = [&](const Estimate& side) {
    return square(square(side.standard_error / error)) / (degrees_of_freedom(side) + 2);
  };
  const boost::math::students_t noise(
      std::min(1 / (share(slow) + share(fast)) - 2, degrees_of_freedom(slow) + degrees_of_freedom(fast)));
  return cdf(noise, (fast.mean - slow.mean) / error);
}

bool is_surely_slower(const Estimate& slow, const Estimate& fast, int rows) {
  return is_plainly_slower(slow, fast) ||
         chance_of_noise(slow, fast) < std::min(false_alarms_a_row, false_alarms_a_file / rows);
}

}  // namespace

Estimate estimate_from_samples(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const double median = std::midpoint(seconds.at((seconds.size() - 1) / 2), seconds.at(seconds.size() / 2));
  if (seconds.size() == 1) return estimate_from_summary(median, median, 0, 1);

  std::vector<double> logs(seconds.size());
  std::ranges::transform(seconds, logs.begin(), log_of);
  drop_hiccups(logs, log_of(median));
  const auto count = static_cast<double>(logs.size());
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / count;
  double squares = 0;
  for (const double value : logs) squares += square(value - mean);
  const auto [lowest, highest] = std::ranges::minmax(logs);
  return {median, count, mean, std::sqrt(squares / (count - 1) / count), lowest, highest};
}

Estimate estimate_from_summary(double median, double mean, double deviation, double repetitions) {
  if (repetitions < 2 || mean == 0) {
    return {median, 1, log_of(median), assumed_spread, log_of(median), log_of(median)};
  }
  const double error = deviation / std::sqrt(repetitions);
  const double reach = error * (repetitions - 1);  // No run lies farther out: Samuelson's inequality.
  return {median, repetitions, log_of(mean), error / mean, log_of(mean - reach), log_of(mean + reach)};
}

std::string_view name_of(Verdict verdict) {
  constexpr std::array names{"failed", "gone", "slower", "faster", "unsure", "same"};
  return names.at(static_cast<std::size_t>(verdict));
}

Change judge(const Estimate& baseline, const Estimate& other, double margin, int rows) {
  const double ratio = other.seconds == baseline.seconds ? 1 : other.seconds / baseline.seconds;
  if (ratio == 0) return {ratio, Verdict::failed};
  if (std::abs(ratio - 1) <= margin + rounding_slack) return {ratio, Verdict::same};
  if (ratio > 1) return {ratio, is_surely_slower(other, baseline, rows) ? Verdict::slower : Verdict::unsure};
  return {ratio, is_surely_slower(baseline, other, rows) ? Verdict::faster : Verdict::unsure};
}

}  // namespace deltatune
