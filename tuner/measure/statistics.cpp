#include "tuner/measure/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace deltatune {

double median(Samples samples) {
  std::ranges::sort(samples);
  return (samples.at((samples.size() - 1) / 2) + samples.at(samples.size() / 2)) / 2;
}

double relative_noise(const Samples& samples) {
  // For normal noise, sigma is 1.483 median deviations, and the median's error is 1.253 times the mean's.
  constexpr double errors_per_deviation = 2 * 1.483 * 1.253;
  const double middle = median(samples);
  Samples deviations;
  for (const double sample : samples) deviations.push_back(std::abs(sample - middle));
  return errors_per_deviation * median(deviations) / middle / std::sqrt(static_cast<double>(samples.size()));
}

bool PairedTimes::is_faster(double margin) const { return ratio < 1 - std::max(margin, noise); }
bool PairedTimes::is_slower(double margin) const { return ratio > 1 + std::max(margin, noise); }

PairedTimes compare_rounds(const Samples& first, const Samples& second) {
  Samples ratios(std::min(first.size(), second.size()));
  for (std::size_t round = 0; round < ratios.size(); ++round) ratios[round] = first[round] / second[round];
  return {median(ratios), relative_noise(ratios)};
}

std::size_t fastest_of(const std::vector<Samples>& trial_configs) {
  std::size_t fastest = 0;
  for (std::size_t i = 1; i < trial_configs.size(); ++i) {
    if (compare_rounds(trial_configs[i], trial_configs[fastest]).ratio < 1) fastest = i;
  }
  return fastest;
}

}  // namespace deltatune
