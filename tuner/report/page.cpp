#include <fmt/core.h>

#include "tuner/page/frame.hpp"
#include "tuner/report/page_sections.hpp"
#include "tuner/report/reports.hpp"
#include "tuner/report/wording.hpp"

namespace deltatune {
namespace {

std::string peak_prefill(const Results& results) {
  std::string html;
  double best = 0;
  for (const auto& [tokens, benchmark] : results.series("prefill")) {
    const double rate = tokens / benchmark.time->seconds;
    if (rate <= best) continue;
    best = rate;
    html = fmt::format(
        R"(<p class="peak"><b>{}</b> tokens/s<small>prefill at {} tokens{}</small></p>)", quantity_text(rate),
        tokens,
        benchmark.teraflops > 0 ? fmt::format(", {} TFLOP/s", quantity_text(benchmark.teraflops)) : "");
  }
  return html;
}

std::string run_card(const Comparison& comparison, std::size_t file) {
  const Results& results = comparison.files[file].results;
  std::string facts;
  const auto add_fact = [&](std::string_view title, const std::string& value) {
    if (!value.empty()) facts += fmt::format("<dt>{}</dt><dd>{}</dd>", title, escape_html(value));
  };
  if (!comparison.files[file].title.starts_with(results.fact("gpu"))) add_fact("Card", results.fact("gpu"));
  add_fact("SM", generation(results.fact("sm")));
  for (const FactName& name : shown_facts) add_fact(name.title, results.fact(name.key));
  add_fact("File", results.file);
  return fmt::format(R"(<article class="{}"><h3>{}</h3>{}<dl>{}</dl></article>)", colour_of(comparison, file),
                     escape_html(comparison.files[file].title), peak_prefill(results), facts);
}

std::string overview(const Comparison& comparison) {
  std::string cards, notes;
  for (std::size_t file = 0; file < comparison.files.size(); ++file)
    cards += run_card(comparison, file) + '\n';
  for (const std::string& finding : findings(comparison))
    notes += fmt::format("<li>{}</li>", escape_html(finding));
  return fmt::format("<div class=\"runs\">{}</div>\n<ul>{}</ul>\n", cards, notes);
}

std::string time_cell(const ComparedCell& cell) {
  const std::string change = cell.change
                                 ? fmt::format(R"(<mark class="{0}">{1} {0}</mark>)",
                                               name_of(cell.change->verdict), ratio_text(*cell.change))
                                 : "";
  if (!cell.benchmark || !cell.benchmark->time)
    return fmt::format("<td>{}<small>{}</small></td>", change, cell_text(cell));
  std::string rates;
  for (const auto& [rate, unit] : {std::pair(cell.benchmark->teraflops, "TFLOP/s"),
                                   std::pair(cell.benchmark->gigabytes_per_second, "GB/s")}) {
    if (rate > 0)
      rates += fmt::format("{}{:.{}f} {}", rates.empty() ? "" : " · ", rate, rate < 10 ? 1 : 0, unit);
  }
  return fmt::format("<td>{}{}<small>{}</small></td>", change, cell_text(cell), rates);
}

std::string all_times(const Comparison& comparison) {
  std::string titles, rows;
  for (std::size_t file = 0; file < comparison.files.size(); ++file) {
    titles += fmt::format("<th>{}</th>", coloured_title(comparison, file));
  }
  for (const ComparedRow& row : comparison.rows) {
    rows += fmt::format("<tr><th>{}</th>", escape_html(row.name));
    for (const ComparedCell& cell : row.cells) rows += time_cell(cell);
    rows += "</tr>\n";
  }
  return fmt::format(R"(<div class="sheet"><table class="times"><thead><tr><th>Benchmark</th>{}</tr></thead>)"
                     "<tbody>{}</tbody></table></div>",
                     titles, rows);
}

const char* baseline_phrase(const Comparison& comparison) {
  if (comparison.history) return "each row's recent level, or its anchor where only that shows a slowdown";
  return comparison.by_card ? "each run's own baseline" : "the first run";
}

}  // namespace

std::string html_report(const Comparison& comparison) {
  const std::string body =
      overview(comparison) +
      page_section("History",
                   "Each row's time over commits; lower is better. The dashed line is its anchor, the "
                   "band the margin, and an upright line an accepted run. Red is slower, green faster, a "
                   "ring unsure, and a cross failed or gone.",
                   history_charts(comparison)) +
      page_section("Throughput", "Higher is better.", throughput_charts(comparison)) +
      page_section("Time by operation",
                   "Shares of a prefill at each length: each operation is timed alone and counted as often "
                   "as it runs.",
                   operation_charts(comparison)) +
      page_section("Default against tuned",
                   "A whole prefill at each length: the defaults in grey, the tuned profile in colour.",
                   tuning_charts(comparison)) +
      page_section("Chosen knobs", "The variant and the knobs that each operation ran with.",
                   choices_table(comparison)) +
      page_section(
          "All times",
          fmt::format("Medians of the repetitions. Changes are against {}.", baseline_phrase(comparison)),
          all_times(comparison));
  return whole_page("benchmarks", body);
}

}  // namespace deltatune
