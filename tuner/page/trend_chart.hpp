#pragma once

#include <optional>
#include <string>
#include <vector>

namespace deltatune {

struct TrendPoint {
  int place = 0;
  double seconds = 0;  ///< A point without a time gets a cross at the top.
  std::string css_class, title;
};

/// One time over commits.
struct TrendChart {
  int first_place = 0, last_place = 0;
  std::string first_label, last_label;
  std::vector<TrendPoint> points;
  std::vector<int> marked_places;  ///< Each gets an upright rule.
  std::optional<double> anchor;    ///< Drawn as a rule, with a band of `margin` times it above.
  double margin = 0;
};

/// A small SVG element, whose axis spans only the times in it. Empty if no point has a time.
std::string trend_chart(const TrendChart& chart);

}  // namespace deltatune
