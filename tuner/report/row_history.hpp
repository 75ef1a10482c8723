// The statistics of the regression gate: one benchmark on one card, over commits.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tuner/report/verdict.hpp"

namespace deltatune {

/// The median of one run's repetitions.
struct RowTime {
  double seconds = 0;  ///< 0 where the row failed or was gone.
  double error = 0;    ///< The standard error by those repetitions, as a fraction.
};

/// What a point does to the row's level and noise.
enum class PointUse {
  ignored,      ///< It was unsure, or its run failed.
  unconfirmed,  ///< It was faster, and counts once later runs agree.
  counted,
  restart,  ///< It counts, and the level forgets all before it.
};

struct HistoryPoint {
  int run = 0;
  RowTime time;
  std::optional<Verdict> verdict;
  PointUse use = PointUse::ignored;
};

struct RowLimits {
  double margin = 0;
  double noise = 0;   ///< The standard deviation from run to run, as a fraction.
  double sigmas = 0;  ///< How many standard errors make a slowdown sure.
};

struct RowHistory {
  std::string name;
  std::optional<RowTime> anchor;     ///< The fixed baseline, if any. With one, some point counts.
  std::vector<HistoryPoint> points;  ///< Oldest first.

  /// The median of the last points that count. This and `judge` need an anchor.
  [[nodiscard]] RowTime level() const;

  /// Points before `run` may back up what `time` shows, but never add to it.
  [[nodiscard]] Change judge(const Estimate& time, int run, const RowLimits& limits) const;

  /// Updates the history from the last point, whose run passed.
  void learn(const RowLimits& limits);

  /// Makes the last point the row's anchor, or clears the anchor if that point has no time.
  void accept();

  /// Keeps those that the level and the noise rest on, however old.
  void drop_points_before(int run);
};

RowTime row_time_of(const Estimate& time);

/// For each of one card's rows. `judged_rows` is of all cards, as each is a chance of a false alarm.
std::vector<RowLimits> limits_of(std::span<const RowHistory> rows, double margin, int judged_rows);

}  // namespace deltatune
