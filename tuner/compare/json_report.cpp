#include "runtime/support/json.hpp"
#include "tuner/compare/reports.hpp"

namespace deltatune {
namespace {

constexpr int json_report_version = 1;

Json seconds_or_null(const std::optional<Benchmark>& benchmark) {
  return benchmark && benchmark->time ? Json(benchmark->time->seconds) : Json();
}

Json row_as_json(const std::string& name, const ComparedCell& cell) {
  const std::optional<Change>& change = cell.change;
  return {{"name", name},
          {"seconds", seconds_or_null(cell.benchmark)},
          {"baseline_seconds", seconds_or_null(cell.baseline)},
          {"ratio", change && change->verdict != Verdict::failed ? Json(change->ratio) : Json()},
          {"verdict", change ? Json(name_of(change->verdict)) : Json()}};
}

Json file_as_json(const Comparison& comparison, std::size_t index) {
  const ComparedFile& file = comparison.files[index];
  const auto fact_or_null = [&](const char* key) {
    return file.results.fact(key).empty() ? Json() : Json(file.results.fact(key));
  };
  Json rows = Json::array();
  for (const ComparedRow& row : comparison.rows) {
    const ComparedCell& cell = row.cells[index];
    if (cell.benchmark || cell.baseline) rows.push_back(row_as_json(row.name, cell));
  }
  return {{"file", file.results.file},
          {"gpu", fact_or_null("gpu")},
          {"emulated", fact_or_null("emulated")},
          {"model", fact_or_null("model")},
          {"baseline", file.baseline ? Json(file.baseline->results.file) : Json()},
          {"regressed", comparison.has_regression(index)},
          {"rows", rows}};
}

}  // namespace

std::string json_report(const Comparison& comparison) {
  Json files = Json::array();
  for (std::size_t file = 0; file < comparison.files.size(); ++file)
    files.push_back(file_as_json(comparison, file));
  const Json report{{"format_version", json_report_version},
                    {"margin", comparison.margin},
                    {"regressed", comparison.has_regression()},
                    {"files", files},
                    {"notes", findings(comparison)}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace deltatune
