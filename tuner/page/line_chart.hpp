#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace deltatune {

struct ChartLine {
  std::string title;
  std::string css_class;
  std::map<int, double> points;      ///< Both positive.
  std::map<int, std::string> names;  ///< Of points, where they have one besides the line's title.
};

/// What runs from left to right. Lengths get a logarithmic axis.
enum class Along { lengths, candidates };

/// An SVG element, with values from zero. Empty if no line has a point.
std::string line_chart(const std::vector<ChartLine>& lines, const std::string& unit,
                       Along along = Along::lengths);

}  // namespace deltatune
