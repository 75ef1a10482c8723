#include <fmt/core.h>

#include <algorithm>

#include "tuner/page/frame.hpp"
#include "tuner/page/trend_chart.hpp"
#include "tuner/report/page_sections.hpp"
#include "tuner/report/wording.hpp"

namespace deltatune {
namespace {

std::string label_of(const HistoryRun& run) {
  return run.commit.empty() ? fmt::format("run {}", run.number) : run.commit;
}

/// Hashes are cut as git cuts them. Other names stay whole in the points' titles.
std::string short_label_of(const HistoryRun& run) {
  const std::string label = label_of(run);
  const bool is_hash = label.find_first_not_of("0123456789abcdef") >= 7;
  return is_hash ? label.substr(0, 7) : label.substr(0, 16);
}

std::string row_figure(const CardHistory& card, const RowHistory& row, double margin) {
  const HistoryRun &first = card.runs.front(), &last = card.runs.back();
  TrendChart chart{first.number, last.number, card.runs.size() > 1 ? short_label_of(first) : "",
                   short_label_of(last)};
  for (const HistoryRun& run : card.runs) {
    if (run.accepted) chart.marked_places.push_back(run.number);
  }
  if (row.anchor) chart.anchor = row.anchor->seconds;
  chart.margin = margin;
  std::string mark;
  for (const HistoryPoint& point : row.points) {
    if (point.run < first.number) continue;
    const std::string verdict(point.verdict ? name_of(*point.verdict) : "new");
    const std::string time = point.time.seconds > 0 ? duration_text(point.time.seconds) + ", " : "";
    chart.points.push_back(
        {point.run, point.time.seconds, verdict,
         fmt::format("{}: {}{}", label_of(card.runs[point.run - first.number]), time, verdict)});
    if (point.run == last.number && point.verdict && point.verdict != Verdict::same)
      mark = fmt::format(R"( <mark class="{0}">{0}</mark>)", verdict);
  }
  return figure(escape_html(row.name) + mark, trend_chart(chart));
}

/// The rows that regressed last come first.
std::string card_figures(const CardHistory& card, double margin) {
  std::string regressed, others;
  for (const RowHistory& row : card.rows) {
    if (row.points.empty()) continue;
    const HistoryPoint& last = row.points.back();
    const bool is_red = last.run == card.runs.back().number && last.verdict && is_regression(*last.verdict);
    (is_red ? regressed : others) += row_figure(card, row, margin);
  }
  return regressed + others;
}

}  // namespace

std::string history_charts(const Comparison& comparison) {
  if (!comparison.history) return "";
  std::string html;
  const auto add = [&](const CardHistory& card, const std::string& colour, bool is_open, const char* state) {
    html += fmt::format(
        R"(<details class="history {}"{}><summary><b class="key">{}</b> <small>{} run{}{}</small></summary>)"
        "<div class=\"trends\">{}</div></details>\n",
        colour, is_open ? " open" : "", escape_html(card.title()), card.runs.size(),
        card.runs.size() == 1 ? "" : "s", state, card_figures(card, comparison.margin));
  };
  const std::vector<CardHistory>& cards = comparison.history->cards;
  for (std::size_t file = 0; file < comparison.files.size(); ++file) {
    const bool is_red = comparison.has_regression(file);
    add(cards[*comparison.files[file].card], colour_of(comparison, file),
        is_red || (file == 0 && !comparison.has_regression()), is_red ? ", the last regressed" : "");
  }
  for (std::size_t card = 0; card < cards.size(); ++card) {
    if (std::ranges::count(comparison.files, std::optional(card), &ComparedFile::card) == 0)
      add(cards[card], "default", false, ", none at this commit");
  }
  return html;
}

}  // namespace deltatune
