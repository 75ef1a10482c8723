#include "tuner/page/trend_chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tuner/page/phrases.hpp"

namespace deltatune {
namespace {

constexpr int trend_width = 260, trend_height = 104;
constexpr double trend_left = 50, trend_right = 256, trend_top = 6, trend_bottom = 84;
constexpr double trend_inset = 5;
constexpr double least_span = 1.12;  // So that a steady row's noise looks as small as it is.

struct TrendAxes {
  int first = 0, last = 0;
  double low = 0, high = 0;

  [[nodiscard]] double x(int place) const {
    const double share = first == last ? 0.5 : static_cast<double>(place - first) / (last - first);
    return std::lerp(trend_left + trend_inset, trend_right - trend_inset, share);
  }
  [[nodiscard]] double y(double seconds) const {
    return std::lerp(trend_bottom, trend_top, std::log(seconds / low) / std::log(high / low));
  }
};

std::optional<TrendAxes> axes_for(const TrendChart& chart) {
  std::vector<double> times;
  for (const TrendPoint& point : chart.points) {
    if (point.seconds > 0) times.push_back(point.seconds);
  }
  if (times.empty()) return std::nullopt;
  if (chart.anchor) times.insert(times.end(), {*chart.anchor, *chart.anchor * (1 + chart.margin)});
  const auto [low, high] = std::ranges::minmax(times);
  const double room = std::max(std::sqrt(least_span * low / high), std::pow(high / low, 0.08));
  return TrendAxes{chart.first_place, chart.last_place, low / room, high * room};
}

std::string draw_frame(const TrendChart& chart, const TrendAxes& axes) {
  std::string svg;
  for (const double seconds : {axes.low, axes.high}) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/><text class="y" x="{}" y="{:.1f}">{}</text>)",
                       trend_left, axes.y(seconds), trend_right, trend_left - 5, axes.y(seconds) + 3,
                       duration_text(seconds));
  }
  if (chart.anchor) {
    const double y = axes.y(*chart.anchor), limit = axes.y(*chart.anchor * (1 + chart.margin));
    svg += fmt::format(R"(<path class="band" d="M{0} {2:.1f}H{1}V{3:.1f}H{0}"/>)"
                       R"(<path class="anchor" d="M{0} {2:.1f}H{1}"/>)",
                       trend_left, trend_right, y, limit);
  }
  for (const int place : chart.marked_places)
    svg += fmt::format(R"(<path class="axis" d="M{:.1f} {}V{}"/>)", axes.x(place), trend_top, trend_bottom);
  return svg + fmt::format(R"(<text x="{0}" y="{2}">{3}</text><text class="y" x="{1}" y="{2}">{4}</text>)",
                           trend_left, trend_right, trend_bottom + 15, escape_html(chart.first_label),
                           escape_html(chart.last_label));
}

}  // namespace

std::string trend_chart(const TrendChart& chart) {
  const std::optional<TrendAxes> axes = axes_for(chart);
  if (!axes) return "";
  std::string path, dots;
  for (const TrendPoint& point : chart.points) {
    const double x = axes->x(point.place);
    if (point.seconds == 0) {
      dots += fmt::format(R"(<path class="cross" d="M{:.1f} {}l6 6m0-6l-6 6"><title>{}</title></path>)",
                          x - 3, trend_top - 3, escape_html(point.title));
      continue;
    }
    const double y = axes->y(point.seconds);
    path += fmt::format("{:.1f},{:.1f} ", x, y);
    dots += fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="2"><title>{}</title></circle>)",
                        point.css_class, x, y, escape_html(point.title));
  }
  return fmt::format(
      R"(<svg viewBox="0 0 {} {}" role="img" aria-label="time against commits">{}<polyline points="{}"/>{}</svg>)",
      trend_width, trend_height, draw_frame(chart, *axes), path, dots);
}

}  // namespace deltatune
