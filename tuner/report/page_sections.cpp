#include "tuner/report/page_sections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>
#include <sstream>

#include "tuner/page/frame.hpp"
#include "tuner/page/line_chart.hpp"
#include "tuner/report/wording.hpp"

namespace deltatune {
namespace {

constexpr std::size_t file_colours = 10, operation_colours = 10;  // As many as page.css has.

struct Throughput {
  std::string family, title, unit, lengths;
  double (*rate)(int length, const Benchmark& benchmark);
};

double prompt_rate(int length, const Benchmark& benchmark) { return length / benchmark.time->seconds; }
double step_rate(int /*length*/, const Benchmark& benchmark) { return 1 / benchmark.time->seconds; }
double flop_rate(int /*length*/, const Benchmark& benchmark) { return benchmark.teraflops; }

/// "mlp_up" from that, from "mlp_up:q4_k" or from "mlp_up:q6_k:1024".
std::string whole_of(const std::string& part) { return part.substr(0, part.find(':')); }

template <class Naming = std::identity>
std::vector<std::string> all_operations(const Comparison& comparison, Naming naming = {}) {
  std::vector<std::string> names;
  for (const ComparedFile& file : comparison.files) {
    for (const std::string& part : file.results.operations()) {
      if (std::ranges::count(names, naming(part)) == 0) names.push_back(naming(part));
    }
  }
  return names;
}

/// For each length, the seconds that a prefill spends in each operation, by its index.
using TimeSpent = std::map<int, std::map<std::size_t, double>>;

TimeSpent time_spent(const Results& results, const std::vector<std::string>& operations) {
  TimeSpent spent;
  for (const std::string& part : results.operations()) {
    const std::size_t index = std::ranges::find(operations, whole_of(part)) - operations.begin();
    for (const auto& [tokens, benchmark] : results.series("operation/" + part)) {
      if (benchmark.runs > 0) spent[tokens][index] += benchmark.runs * benchmark.time->seconds;
    }
  }
  return spent;
}

std::string stacked_bar(int tokens, const std::map<std::size_t, double>& parts,
                        const std::vector<std::string>& operations) {
  constexpr double least_labelled_share = 8;
  double total = 0;
  for (const auto& [operation, seconds] : parts) total += seconds;
  std::string pieces;
  for (const auto& [operation, seconds] : parts) {
    const double share = 100 * seconds / total;
    pieces += fmt::format(R"(<i class="o{}" style="width:{:.2f}%" title="{}: {}">{}</i>)",
                          operation % operation_colours, share, escape_html(operations[operation]),
                          duration_text(seconds),
                          share >= least_labelled_share ? fmt::format("{:.0f}%", share) : "");
  }
  return bar_row(std::to_string(tokens), fmt::format(R"(<div class="stack">{}</div>)", pieces),
                 duration_text(total));
}

std::string gain_row(const TuningGain& gain) {
  const double longer = std::max(gain.default_seconds, gain.tuned_seconds);
  return bar_row(std::to_string(gain.tokens), paired_bars(gain.default_seconds, gain.tuned_seconds, longer),
                 fmt::format("{:.2f}×", gain.default_seconds / gain.tuned_seconds));
}

/// A choice reads "VARIANT KNOB=VALUE ...".
std::string choice_cell(const std::string& choice) {
  std::istringstream words(choice);
  std::string html;
  for (std::string word; words >> word;) {
    html += fmt::format("<{0}>{1}</{0}> ", html.empty() ? "b" : "code", escape_html(word));
  }
  return fmt::format("<td>{}</td>", html);
}

/// One row for each run of lengths over which no file's choice changes.
std::string choice_rows(const Comparison& comparison, const std::string& operation) {
  std::map<int, std::vector<std::string>> choices;
  for (std::size_t file = 0; file < comparison.files.size(); ++file) {
    for (const auto& [tokens, benchmark] : comparison.files[file].results.series("operation/" + operation)) {
      choices.try_emplace(tokens, comparison.files.size()).first->second[file] = benchmark.label;
    }
  }
  std::string rows;
  for (auto first = choices.begin(); first != choices.end();) {
    const auto end =
        std::find_if(first, choices.end(), [&](const auto& at) { return at.second != first->second; });
    const int shortest = first->first, longest = std::prev(end)->first;
    rows += fmt::format(R"(<tr><th>{}</th><td class="lengths">{}{}</td>)",
                        rows.empty() ? escape_html(operation) : "", shortest,
                        longest > shortest ? fmt::format(" – {}", longest) : "");
    for (const std::string& choice : first->second) rows += choice_cell(choice);
    rows += "</tr>\n";
    first = end;
  }
  return rows.empty() ? "" : fmt::format("<tbody>{}</tbody>", rows);
}

}  // namespace

std::string colour_of(const Comparison& comparison, std::size_t file) {
  const bool emulated = !comparison.files[file].results.fact("emulated").empty();
  return fmt::format("f{}{}", file % file_colours, emulated ? " emulated" : "");
}

std::string coloured_title(const Comparison& comparison, std::size_t file) {
  return fmt::format(R"(<span class="key {}">{}</span>)", colour_of(comparison, file),
                     escape_html(comparison.files[file].title));
}

std::string throughput_charts(const Comparison& comparison) {
  const std::vector<Throughput> charts{
      {"prefill", "Prefill", "tokens/s", "prompt length", prompt_rate},
      {"decode", "Decode", "tokens/s", "context length", step_rate},
      {"deltanet", "One DeltaNet layer", "tokens/s", "prompt length", prompt_rate},
      {"attention", "One attention layer", "TFLOP/s", "prompt length", flop_rate}};
  std::string legend, figures;
  for (std::size_t file = 0; file < comparison.files.size(); ++file)
    legend += coloured_title(comparison, file);
  for (const Throughput& chart : charts) {
    std::vector<ChartLine> lines;
    for (std::size_t file = 0; file < comparison.files.size(); ++file) {
      ChartLine& line =
          lines.emplace_back(ChartLine{comparison.files[file].title, colour_of(comparison, file)});
      for (const auto& [length, benchmark] : comparison.files[file].results.series(chart.family)) {
        if (const double rate = chart.rate(length, benchmark); rate > 1e-9 && rate < 1e18)
          line.points[length] = rate;
      }
    }
    figures += figure(fmt::format("{} <small>{} against {}</small>", chart.title, chart.unit, chart.lengths),
                      line_chart(lines, chart.unit));
  }
  return with_legend(legend, figures);
}

std::string operation_charts(const Comparison& comparison) {
  const std::vector<std::string> operations = all_operations(comparison, whole_of);
  std::set<std::size_t> sampled;
  std::string legend, figures;
  for (std::size_t file = 0; file < comparison.files.size(); ++file) {
    std::string bars;
    for (const auto& [tokens, parts] : time_spent(comparison.files[file].results, operations)) {
      bars += stacked_bar(tokens, parts, operations);
      for (const auto& [operation, seconds] : parts) sampled.insert(operation);
    }
    figures += figure(coloured_title(comparison, file), bars);
  }
  for (const std::size_t i : sampled) {
    legend += fmt::format(R"(<span class="key square o{}">{}</span>)", i % operation_colours,
                          escape_html(operations[i]));
  }
  return with_legend(legend, figures);
}

std::string tuning_charts(const Comparison& comparison) {
  std::string figures;
  for (std::size_t file = 0; file < comparison.files.size(); ++file) {
    std::string bars;
    for (const TuningGain& gain : tuning_gains(comparison.files[file].results)) bars += gain_row(gain);
    if (bars.empty()) continue;
    figures += figure(coloured_title(comparison, file),
                      fmt::format(R"(<div class="{}">{}</div>)", colour_of(comparison, file), bars));
  }
  return with_legend("", figures);
}

std::string choices_table(const Comparison& comparison) {
  std::string titles, rows;
  for (const std::string& operation : all_operations(comparison)) rows += choice_rows(comparison, operation);
  if (rows.empty()) return "";
  for (std::size_t file = 0; file < comparison.files.size(); ++file) {
    titles += fmt::format("<th>{}</th>", coloured_title(comparison, file));
  }
  return fmt::format(
      R"(<div class="sheet"><table class="choices"><thead><tr><th>Operation</th><th>Tokens</th>)"
      "{}</tr></thead>{}</table></div>",
      titles, rows);
}

}  // namespace deltatune
