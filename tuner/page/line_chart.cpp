#include "tuner/page/line_chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tuner/page/phrases.hpp"

namespace deltatune {
namespace {

constexpr int chart_width = 520, chart_height = 250;
constexpr double plot_left = 46, plot_right = 512, plot_top = 12, plot_bottom = 222;
constexpr double plot_inset = 26;     // Keeps the outermost points and their labels off the edges.
constexpr double label_spacing = 44;  // The least between two labels of the horizontal axis.

/// 1, 2 or 5 times a power of ten, such that at most five of them reach `largest`.
double round_step(double largest) {
  const double power = std::pow(10, std::floor(std::log10(largest / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= largest) return factor * power;
  }
  return 10 * power;
}

std::string tick_text(double value) {
  if (value >= 1e6) return fmt::format("{:g}M", value / 1e6);
  return value >= 1e3 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
}

struct Axes {
  Along along;
  std::set<int> places;
  double step = 0;
  int steps = 0;

  [[nodiscard]] double x(int place) const {
    const auto scaled = [&](double value) { return along == Along::lengths ? std::log(value) : value; };
    const double first = scaled(*places.begin()), last = scaled(*places.rbegin());
    const double share = places.size() == 1 ? 0.5 : (scaled(place) - first) / (last - first);
    return std::lerp(plot_left + plot_inset, plot_right - plot_inset, share);
  }
  [[nodiscard]] double y(double value) const {
    return std::lerp(plot_bottom, plot_top, value / (step * steps));
  }
};

std::string draw_axes(const Axes& axes) {
  std::string svg;
  for (int i = 0; i <= axes.steps; ++i) {
    const double y = axes.y(i * axes.step);
    svg += fmt::format(R"(<path class="{}" d="M{} {:.1f}H{}"/><text class="y" x="{}" y="{:.1f}">{}</text>)",
                       i == 0 ? "axis" : "grid", plot_left, y, plot_right, plot_left - 8, y + 4,
                       tick_text(i * axes.step));
  }
  double free_from = 0;
  for (const int place : axes.places) {
    const double x = axes.x(place);
    if (x < free_from) continue;
    free_from = x + label_spacing;
    svg += fmt::format(R"(<text class="x" x="{:.1f}" y="{}">{}</text>)", x, plot_bottom + 20, place);
  }
  return svg;
}

std::string draw_line(const Axes& axes, const ChartLine& line, const std::string& unit) {
  std::string path, dots;
  for (const auto& [place, value] : line.points) {
    path += fmt::format("{:.1f},{:.1f} ", axes.x(place), axes.y(value));
    const std::string& name = line.names.contains(place) ? line.names.at(place) : line.title;
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="4"><title>{}: {} {} at {}</title></circle>)",
                        axes.x(place), axes.y(value), escape_html(name), quantity_text(value), unit, place);
  }
  return fmt::format(R"(<g class="{}"><polyline points="{}"/>{}</g>)", line.css_class, path, dots);
}

}  // namespace

std::string line_chart(const std::vector<ChartLine>& lines, const std::string& unit, Along along) {
  Axes axes{along};
  double largest = 0;
  for (const ChartLine& line : lines) {
    for (const auto& [place, value] : line.points) {
      axes.places.insert(place);
      largest = std::max(largest, value);
    }
  }
  if (axes.places.empty()) return "";
  axes.step = round_step(largest);
  axes.steps = static_cast<int>(std::ceil(largest / axes.step));

  std::string svg = draw_axes(axes);
  for (const ChartLine& line : lines) svg += draw_line(axes, line, unit);
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">{}</svg>)",
                     chart_width, chart_height, unit, along == Along::lengths ? "length" : "candidates", svg);
}

}  // namespace deltatune
