#pragma once

#include <array>
#include <string_view>
#include <vector>

namespace deltatune {

/// A benchmark's typical time, and how well its repetitions pin that down. Noise grows with the time, and
/// what is judged is a ratio, so all but `seconds` are in logarithms.
struct Estimate {
  double seconds = 0;  ///< The median.
  double repetitions = 1;
  double mean = 0, standard_error = 0;
  double lowest = 0, highest = 0;
};

/// Outliers are left out, so that one neither hides nor makes a regression. A single run gets a wide spread.
Estimate estimate_from_samples(std::vector<double> seconds);

Estimate estimate_from_summary(double median, double mean, double deviation, double repetitions);

enum class Verdict {
  failed,  ///< It had a time in the baseline, and now an error or a time of 0.
  gone,    ///< It has a history, and is now missing or skipped.
  slower,  ///< By more than both the margin and the noise.
  faster,  ///< Likewise.
  unsure,  ///< Beyond the margin, but within the noise.
  same,    ///< Within the margin.
};

constexpr std::array<Verdict, 6> all_verdicts{Verdict::failed, Verdict::gone,   Verdict::slower,
                                              Verdict::faster, Verdict::unsure, Verdict::same};

std::string_view name_of(Verdict verdict);

constexpr bool is_regression(Verdict verdict) { return verdict <= Verdict::slower; }

constexpr double rounding_slack = 1e-9;  // A change of exactly the margin is within it in any unit.

struct Change {
  double ratio = 1;  ///< Of the other time to the baseline's. It means nothing where there is no time.
  Verdict verdict = Verdict::same;
  bool is_from_anchor = false;  ///< In a history: the recent level would have let it pass.

  [[nodiscard]] bool has_ratio() const { return verdict != Verdict::failed && verdict != Verdict::gone; }
};

/// `margin` is a fraction of the baseline. `rows` are judged together, and each is a chance of a false alarm.
Change judge(const Estimate& baseline, const Estimate& other, double margin, int rows);

}  // namespace deltatune
