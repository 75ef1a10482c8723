#include "runtime/support/json.hpp"
#include "tuner/report/reports.hpp"

namespace deltatune {
namespace {

constexpr int json_report_version = 1;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json seconds_or_null(const std::optional<Benchmark>& benchmark) {
  return benchmark && benchmark->time ? Json(benchmark->time->seconds) : Json();
}

Json row_as_json(const std::string& name, const ComparedCell& cell) {
  const std::optional<Change>& change = cell.change;
  return {{"name", name},
          {"seconds", seconds_or_null(cell.benchmark)},
          {"baseline_seconds", seconds_or_null(cell.baseline)},
          {"ratio", change && change->has_ratio() ? Json(change->ratio) : Json()},
          {"verdict", change ? Json(name_of(change->verdict)) : Json()}};
}

Json file_as_json(const Comparison& comparison, std::size_t index) {
  const ComparedFile& file = comparison.files[index];
  Json rows = Json::array();
  for (const ComparedRow& row : comparison.rows) {
    const ComparedCell& cell = row.cells[index];
    if (!cell.benchmark && !cell.baseline) continue;
    rows.push_back(row_as_json(row.name, cell));
    if (comparison.history)
      rows.back()["anchor_seconds"] = cell.anchor_seconds ? Json(*cell.anchor_seconds) : Json();
  }
  return {{"file", file.results.file},
          {"gpu", text_or_null(file.results.fact("gpu"))},
          {"emulated", text_or_null(file.results.fact("emulated"))},
          {"model", text_or_null(file.results.fact("model"))},
          {"baseline", file.baseline ? Json(file.baseline->results.file) : Json()},
          {"regressed", comparison.has_regression(index)},
          {"rows", rows}};
}

Json gone_as_json(const Comparison& comparison) {
  Json cards = Json::array();
  for (const std::size_t index : comparison.gone) {
    const CardHistory& card = comparison.history->cards[index];
    cards.push_back({{"source", card.source},
                     {"gpu", text_or_null(card.setup.gpu)},
                     {"model", text_or_null(card.setup.model)}});
  }
  return cards;
}

}  // namespace

std::string json_report(const Comparison& comparison) {
  Json files = Json::array();
  for (std::size_t file = 0; file < comparison.files.size(); ++file)
    files.push_back(file_as_json(comparison, file));
  Json report{{"format_version", json_report_version},
              {"margin", comparison.margin},
              {"regressed", comparison.has_regression()},
              {"files", files},
              {"notes", findings(comparison)}};
  if (comparison.history)
    report.update({{"gone", gone_as_json(comparison)}, {"accepted", comparison.accepted}});
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace deltatune
