#pragma once

#include <vector>

namespace deltatune {

/// Milliseconds, in the order taken.
using Samples = std::vector<double>;

double median(Samples samples);

/// Two standard errors of the median, as a share of it. Outliers barely move it.
double relative_noise(const Samples& samples);

struct PairedTimes {
  double ratio = 1;  ///< The first config's time over the second's.
  double noise = 0;  ///< Of the ratio, as a share of it.

  /// By more than the noise, and by more than `margin`, which is a share too.
  [[nodiscard]] bool is_faster(double margin) const;
  [[nodiscard]] bool is_slower(double margin) const;
};

/// Pairs the samples round by round, as far as both go, so that a drifting clock cancels out.
PairedTimes compare_rounds(const Samples& first, const Samples& second);

/// The index of the fastest config, comparing each in turn with the best before it.
std::size_t fastest_of(const std::vector<Samples>& trial_configs);

}  // namespace deltatune
