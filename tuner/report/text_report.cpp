#include <fmt/core.h>

#include <algorithm>

#include "tuner/report/reports.hpp"
#include "tuner/report/wording.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

struct TitledTable {
  std::string title;
  Table table;
};

Table files_table(const Comparison& comparison) {
  Table table{{{"Run"}}};
  for (const ComparedFile& file : comparison.files) table.columns.push_back({file.title});
  const auto add_row = [&](std::string_view title, const auto& describe) {
    std::vector<std::string> row{std::string(title)};
    for (const ComparedFile& file : comparison.files) row.push_back(describe(file.results));
    if (std::count(row.begin(), row.end(), "") < std::ssize(comparison.files)) table.rows.push_back(row);
  };
  add_row("File", [](const Results& results) { return results.file; });
  add_row("Card", [](const Results& results) { return results.fact("gpu"); });
  add_row("SM",
          [](const Results& results) { return generation(results.fact("sm")) + emulation_mark(results); });
  for (const FactName& name : shown_facts) {
    add_row(name.title, [&](const Results& results) { return results.fact(name.key); });
  }
  return table;
}

Table times_table(const Comparison& comparison) {
  Table table{{{"Benchmark"}}};
  for (const ComparedFile& file : comparison.files) {
    table.columns.push_back({file.title, Align::right});
    if (file.baseline) table.columns.insert(table.columns.end(), {{"Change", Align::right}, {"Verdict"}});
  }
  for (const ComparedRow& row : comparison.rows) {
    std::vector<std::string> line{row.name};
    for (std::size_t file = 0; file < comparison.files.size(); ++file) {
      const ComparedCell& cell = row.cells[file];
      line.push_back(cell_text(cell));
      if (!comparison.files[file].baseline) continue;
      line.push_back(cell.change ? ratio_text(*cell.change) : "");
      line.emplace_back(cell.change ? name_of(cell.change->verdict) : "");
    }
    table.rows.push_back(line);
  }
  return table;
}

Table gains_table(const Comparison& comparison) {
  Table table{{{"Run"}}};
  for (const char* title : {"Tokens", "Default", "Tuned", "Speed-up", "Tokens/s"}) {
    table.columns.push_back({title, Align::right});
  }
  for (const ComparedFile& file : comparison.files) {
    for (const TuningGain& gain : tuning_gains(file.results)) {
      table.rows.push_back({file.title, std::to_string(gain.tokens), duration_text(gain.default_seconds),
                            duration_text(gain.tuned_seconds),
                            fmt::format("{:.2f}x", gain.default_seconds / gain.tuned_seconds),
                            quantity_text(gain.tokens / gain.tuned_seconds)});
    }
  }
  return table;
}

std::vector<TitledTable> tables_of(const Comparison& comparison) {
  std::vector<TitledTable> tables{{"Runs", files_table(comparison)},
                                  {"Times", times_table(comparison)},
                                  {"Prefill, default against tuned", gains_table(comparison)}};
  std::erase_if(tables, [](const TitledTable& titled) { return titled.table.rows.empty(); });
  return tables;
}

std::string markdown_table(const Table& table) {
  std::string titles = "|", rule = "|", body;
  for (const Column& column : table.columns) {
    titles += fmt::format(" {} |", escape_markdown(column.title));
    rule += column.align == Align::right ? "--:|" : "---|";
  }
  for (const auto& row : table.rows) {
    for (const std::string& cell : row) body += fmt::format("| {} ", escape_markdown(cell));
    body += "|\n";
  }
  return fmt::format("{}\n{}\n{}", titles, rule, body);
}

}  // namespace

std::string terminal_report(const Comparison& comparison) {
  std::string text;
  for (const TitledTable& titled : tables_of(comparison)) text += render_table(titled.table) + '\n';
  for (const std::string& finding : findings(comparison)) text += printable(finding) + '\n';
  if (text.ends_with("\n\n")) text.pop_back();
  return text;
}

std::string markdown_report(const Comparison& comparison) {
  std::string text = "## Benchmarks\n\n";
  for (const std::string& finding : findings(comparison))
    text += fmt::format("- {}\n", escape_markdown(finding));
  for (const TitledTable& titled : tables_of(comparison)) {
    text += fmt::format("\n### {}\n\n{}", titled.title, markdown_table(titled.table));
  }
  return text;
}

}  // namespace deltatune
