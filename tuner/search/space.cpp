#include "tuner/search/space.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

namespace deltatune {
namespace {

// Any change of a knob may cross a cliff (a divisor, a register limit), and a long step also follows a slope.
constexpr double cliff = 0.25;
constexpr double slope = 0.5;

std::vector<float> likeness_table(std::size_t level_count) {
  std::vector<float> table{1};
  for (std::size_t distance = 1; distance < level_count; ++distance) {
    const double share_of_range = static_cast<double>(distance) / static_cast<double>(level_count);
    table.push_back(static_cast<float>(std::exp(-cliff - slope * share_of_range)));
  }
  return table;
}

}  // namespace

Space::Space(const std::vector<Point>& points)
    : Space(points.size(), points.empty() ? 0 : points.front().size(),
            [&](std::size_t candidate, std::size_t knob) { return points[candidate].at(knob); }) {}

Space::Space(std::size_t size, std::size_t knobs,
             const std::function<double(std::size_t, std::size_t)>& value)
    : size_(size) {
  std::vector<std::vector<double>> values(knobs);
  for (std::size_t knob = 0; knob < values.size(); ++knob) {
    std::set<double> distinct;
    for (std::size_t candidate = 0; candidate < size; ++candidate) distinct.insert(value(candidate, knob));
    values[knob].assign(distinct.begin(), distinct.end());
    if (distinct.size() > 1) likeness_by_distance_.push_back(likeness_table(distinct.size()));
  }
  for (std::size_t candidate = 0; candidate < size; ++candidate) {
    for (std::size_t knob = 0; knob < values.size(); ++knob) {
      const auto rank = std::ranges::lower_bound(values[knob], value(candidate, knob)) - values[knob].begin();
      if (values[knob].size() > 1) levels_.push_back(static_cast<int>(rank));
    }
  }
}

float Space::likeness(std::size_t first, std::size_t second) const {
  const std::size_t knobs = likeness_by_distance_.size();
  float product = 1;
  for (std::size_t knob = 0; knob < knobs; ++knob) {
    const int distance = std::abs(levels_[first * knobs + knob] - levels_[second * knobs + knob]);
    product *= likeness_by_distance_[knob][distance];
  }
  return product;
}

std::vector<std::size_t> Space::neighbours(std::size_t candidate) const {
  const std::size_t knobs = likeness_by_distance_.size();
  std::vector<std::size_t> found;
  for (std::size_t other = 0; other < size_; ++other) {
    int differences = 0;
    for (std::size_t knob = 0; knob < knobs && differences < 2; ++knob) {
      differences += levels_[candidate * knobs + knob] != levels_[other * knobs + knob] ? 1 : 0;
    }
    if (differences == 1) found.push_back(other);
  }
  return found;
}

}  // namespace deltatune
