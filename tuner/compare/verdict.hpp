#pragma once

#include <string_view>
#include <vector>

namespace deltatune {

/// A benchmark's typical time, and how well its repetitions pin that down.
struct Estimate {
  double seconds = 0;
  double standard_error = 0;
  double degrees_of_freedom = 0;
};

/// The median. The outer fifths are winsorised, so that one hiccup neither hides nor makes a regression.
Estimate estimate_from_samples(std::vector<double> seconds);

/// With fewer than two repetitions nothing is known of the spread, and a wide one is assumed.
Estimate estimate_from_summary(double seconds, double deviation, double repetitions);

enum class Verdict {
  slower,  ///< By more than both the margin and the noise.
  faster,  ///< Likewise.
  same,    ///< Within the margin.
  unsure,  ///< Beyond the margin, but within the noise.
};

std::string_view name_of(Verdict verdict);

struct Change {
  double ratio = 1;  ///< Of the other time to the baseline's.
  Verdict verdict = Verdict::same;
};

/// `margin` is a fraction of the baseline. The noise is Welch's 95% interval of the difference.
Change judge(const Estimate& baseline, const Estimate& other, double margin);

}  // namespace deltatune
