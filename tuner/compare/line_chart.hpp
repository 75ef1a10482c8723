#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace deltatune {

struct ChartLine {
  std::string title;
  std::string css_class;
  std::map<int, double> points;  ///< Both positive.
};

/// An SVG element, with lengths on a logarithmic axis and values from zero. Empty if no line has a point.
std::string line_chart(const std::vector<ChartLine>& lines, const std::string& unit);

}  // namespace deltatune
