#include "tuner/report/row_history.hpp"

#include <boost/math/distributions/normal.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace deltatune {
namespace {

constexpr std::size_t level_points = 7, noise_points = 25, gain_points = 3;
constexpr int most_pooled_runs = 5;
constexpr double assumed_noise = 0.02, weight_of_assumption = 3;  // In runs.
constexpr double false_alarms_a_commit = 0.005;
constexpr double ordinary_sigmas = 3, gain_sigmas = 2.5;
constexpr double step_widening = 1.1;  // Outlying runs never count, so those that do understate the noise.
constexpr double median_inefficiency = 1.25;  // A median's standard error over a mean's.

bool counts(const HistoryPoint& point) {
  return point.use == PointUse::counted || point.use == PointUse::restart;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values.at((values.size() - 1) / 2), values.at(values.size() / 2));
}

/// The medians of the last `most` points that count.
std::pair<RowTime, std::size_t> typical_time(std::span<const HistoryPoint> points, std::size_t most) {
  std::vector<double> seconds, errors;
  for (auto point = points.rbegin(); point != points.rend() && seconds.size() < most; ++point) {
    if (!counts(*point)) continue;
    seconds.push_back(point->time.seconds);
    errors.push_back(point->time.error);
    if (point->use == PointUse::restart) break;
  }
  return {{median_of(seconds), median_of(errors)}, seconds.size()};
}

/// Estimates noise from differences between consecutive runs, which drift hardly widens. `prior` stands in
/// while they are few.
double noise_of(const RowHistory& row, double prior) {
  double variances = weight_of_assumption * prior * prior, weight = weight_of_assumption;
  const HistoryPoint* later = nullptr;
  std::size_t seen = 0;
  for (auto point = row.points.rbegin(); point != row.points.rend() && seen < noise_points; ++point) {
    if (!counts(*point)) continue;
    ++seen;
    if (later && later->use != PointUse::restart) {
      variances += std::pow(step_widening * std::log(later->time.seconds / point->time.seconds), 2) / 2;
      ++weight;
    }
    later = &*point;
  }
  return std::sqrt(variances / weight);
}

/// A noisy row's ordinary runs must count even beyond the margin, or its noise would never be learnt.
double tolerance_of(const RowLimits& limits) {
  return std::max(limits.margin, ordinary_sigmas * limits.noise) + rounding_slack;
}

/// A baseline time that a row is compared with.
struct HeldTo {
  double seconds = 0, error = 0;
};

/// Whether `now`, alone or pooled with the runs just before it, is surely beyond the margin, on the side of
/// `target` where it lies.
bool is_surely_beyond(const HeldTo& target, const RowTime& now, std::span<const HistoryPoint> earlier,
                      const RowLimits& limits) {
  const double side = now.seconds > target.seconds ? 1 : -1;
  const auto distance = [&](const RowTime& time) { return side * std::log(time.seconds / target.seconds); };
  double distances = 0, variances = 0;
  int runs = 0;
  const auto is_sure_with = [&](const RowTime& time) {
    distances += std::min(distance(time), distance(now));
    variances += std::pow(std::max(time.error, limits.noise), 2);
    const double mean = distances / ++runs;
    return side * std::expm1(side * mean) > limits.margin + rounding_slack &&
           mean > limits.sigmas * std::hypot(std::sqrt(variances) / runs, target.error);
  };
  if (is_sure_with(now)) return true;
  for (auto point = earlier.rbegin(); point != earlier.rend() && runs < most_pooled_runs; ++point) {
    if (point->use == PointUse::restart) break;
    if (point->time.seconds > 0 && is_sure_with(point->time)) return true;
  }
  return false;
}

void confirm_gain(RowHistory& row, const RowLimits& limits) {
  if (row.points.size() < gain_points) return;
  const std::span last = std::span(row.points).last(gain_points);
  const bool beats_level =
      std::ranges::all_of(last, [](const HistoryPoint& point) { return point.use == PointUse::unconfirmed; });
  const bool beats_anchor = std::ranges::all_of(last, [&](const HistoryPoint& point) {
    return point.use != PointUse::ignored &&
           point.time.seconds < row.anchor->seconds * (1 - tolerance_of(limits));
  });
  if (!beats_level && !beats_anchor) return;
  for (HistoryPoint& point : last) point.use = PointUse::counted;
  last.front().use = PointUse::restart;
  if (beats_anchor) row.anchor = row.level();
}

}  // namespace

RowTime RowHistory::level() const { return typical_time(points, level_points).first; }

Change RowHistory::judge(const Estimate& time, int run, const RowLimits& limits) const {
  if (time.seconds == 0) return {0, Verdict::failed};
  const RowTime now = row_time_of(time);
  const std::span earlier(points.begin(), std::ranges::lower_bound(points, run, {}, &HistoryPoint::run));
  const auto [typical, count] = typical_time(points, level_points);
  const HeldTo recent{typical.seconds, std::max(typical.error, limits.noise) / std::sqrt(count) *
                                           (count > 2 ? median_inefficiency : 1)};
  const HeldTo anchored{anchor->seconds, std::max(anchor->error, limits.noise)};

  // However wide the repetitions' spread, it cannot excuse a run whose best one is too slow.
  const RowTime best{std::min(std::exp(time.lowest), now.seconds)};
  const auto is_slower_than = [&](const HeldTo& target) {
    return (now.seconds > target.seconds && is_surely_beyond(target, now, earlier, limits)) ||
           (best.seconds > target.seconds && is_surely_beyond(target, best, {}, limits));
  };
  const double ratio = now.seconds / recent.seconds;
  if (is_slower_than(recent)) return {ratio, Verdict::slower};
  if (is_slower_than(anchored)) return {now.seconds / anchored.seconds, Verdict::slower, true};
  if (std::abs(ratio - 1) <= tolerance_of(limits)) return {ratio, Verdict::same};

  // A gain fails nothing and has yet to be confirmed, so less evidence will do.
  const RowLimits for_gains{limits.margin, limits.noise, gain_sigmas};
  const bool is_faster = ratio < 1 && is_surely_beyond(recent, now, earlier, for_gains);
  return {ratio, is_faster ? Verdict::faster : Verdict::unsure};
}

void RowHistory::learn(const RowLimits& limits) {
  HistoryPoint& point = points.back();
  // An anchor from a run too noisy to show a slowdown serves only until there is a steady one.
  if (!anchor || anchor->error > 2 * std::max(point.time.error, assumed_noise)) return accept();
  if (point.verdict == Verdict::unsure) return;
  point.use = point.verdict == Verdict::faster ? PointUse::unconfirmed : PointUse::counted;
  confirm_gain(*this, limits);
}

void RowHistory::accept() {
  anchor.reset();
  if (points.back().time.seconds == 0) return;
  anchor = points.back().time;
  points.back().use = PointUse::restart;
}

void RowHistory::drop_points_before(int run) {
  std::size_t counted_from_here = std::ranges::count_if(points, counts);
  std::vector<HistoryPoint> kept;
  for (const HistoryPoint& point : points) {
    const bool is_needed = counts(point) && counted_from_here-- <= noise_points && anchor;
    if (is_needed || point.run >= run) kept.push_back(point);
  }
  points = std::move(kept);
}

RowTime row_time_of(const Estimate& time) {
  return {time.seconds, time.repetitions > 1 ? time.standard_error : 0};
}

std::vector<RowLimits> limits_of(std::span<const RowHistory> rows, double margin, int judged_rows) {
  std::vector<double> noises;
  for (const RowHistory& row : rows) {
    if (row.anchor) noises.push_back(noise_of(row, assumed_noise));
  }
  // Among many rows some look quiet by chance, so none is taken to be quieter than the card's typical one.
  const double typical = noises.empty() ? assumed_noise : median_of(noises);
  const double sigmas = -quantile(boost::math::normal(), false_alarms_a_commit / std::max(judged_rows, 1));
  std::vector<RowLimits> limits;
  for (const RowHistory& row : rows)
    limits.push_back({margin, std::max(noise_of(row, typical), typical), sigmas});
  return limits;
}

}  // namespace deltatune
