#include "tuner/report/history.hpp"

#include <algorithm>
#include <array>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/json.hpp"
#include "tuner/report/baselines.hpp"
#include "tuner/report/wording.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_history_bytes = 256 << 20;
constexpr std::array<std::string_view, 4> point_uses{"ignored", "unconfirmed", "counted", "restart"};

/// What is wrong with a file that is sound JSON.
struct BrokenHistory : std::runtime_error {
  using runtime_error::runtime_error;
};

const Json::array_t& list_at(const Json& object, const char* key) {
  return object.at(key).get_ref<const Json::array_t&>();
}

int run_number_from(const Json& json) {
  if (!json.is_number_integer() || json < 1 || json > 1'000'000'000)
    throw BrokenHistory("a run has no number");
  return json;
}

RowTime time_from(const Json& seconds, const Json& error) {
  const RowTime time{seconds, error};
  if (time.seconds < 0 || time.error < 0) throw BrokenHistory("a time is negative");
  return time;
}

HistoryPoint point_from(const Json& json) {
  HistoryPoint point{run_number_from(json.at(0)), time_from(json.at(1), json.at(2))};
  if (!json.at(3).is_null()) {
    const auto* verdict = std::ranges::find(all_verdicts, json[3].get<std::string>(),
                                            [](Verdict each) { return name_of(each); });
    if (verdict == all_verdicts.end()) throw BrokenHistory("a verdict is unknown");
    point.verdict = *verdict;
  }
  const auto* use = std::ranges::find(point_uses, json.at(4).get<std::string>());
  if (use == point_uses.end()) throw BrokenHistory("the use of a point is unknown");
  point.use = static_cast<PointUse>(use - point_uses.begin());
  if (point.use != PointUse::ignored && point.time.seconds == 0) throw BrokenHistory("a time of 0 counts");
  return point;
}

RowHistory row_from(const Json& json, int last_run) {
  RowHistory row{json.at("name")};
  bool has_level = false;
  for (const Json& each : list_at(json, "points")) {
    const HistoryPoint point = point_from(each);
    if (point.run > last_run || (!row.points.empty() && point.run <= row.points.back().run))
      throw BrokenHistory("the points of " + row.name + " are out of order");
    has_level |= point.use == PointUse::counted || point.use == PointUse::restart;
    row.points.push_back(point);
  }
  if (const Json& anchor = json.at("anchor"); !anchor.is_null()) {
    row.anchor = time_from(anchor.at(0), anchor.at(1));
    if (!has_level || row.anchor->seconds == 0) throw BrokenHistory(row.name + " has no time to be held to");
  }
  return row;
}

CardHistory card_from(const Json& json) {
  CardHistory card{
      json.at("source"),
      {json.at("gpu"), json.at("emulated"), json.at("model"), json.at("settings"), json.at("shape")}};
  for (const Json& run : list_at(json, "runs")) {
    const int number = run_number_from(run.at("number"));
    if (!card.runs.empty() && number != card.runs.back().number + 1) throw BrokenHistory("a run is missing");
    card.runs.push_back({number, run.at("commit"), run.at("date"), run.at("digest"), run.at("accepted")});
  }
  if (card.runs.empty()) throw BrokenHistory("a card has no runs");
  for (const Json& row : list_at(json, "rows")) card.rows.push_back(row_from(row, card.runs.back().number));
  return card;
}

std::vector<CardHistory> cards_in(const fs::path& file) {
  const Json json = read_json(file, max_history_bytes);
  const auto broken = [&](const char* cause) {
    return bad_input("{} is not a sound history ({}); restore it, or delete it to start afresh",
                     file.string(), cause);
  };
  try {
    const Json& version = json.at("format_version");
    if (version.is_number() && version > history_format_version) {
      throw bad_input("{} has format_version {}, and this release reads up to {}; upgrade deltatune",
                      file.string(), version.dump(), history_format_version);
    }
    if (version != history_format_version) throw BrokenHistory("its format_version is unknown");
    std::vector<CardHistory> cards;
    for (const Json& card : list_at(json, "cards")) cards.push_back(card_from(card));
    return cards;
  } catch (const Json::exception& error) {
    throw broken(error.what());
  } catch (const BrokenHistory& error) {
    throw broken(error.what());
  }
}

Json history_json(const RowHistory& row) {
  Json points = Json::array();
  for (const HistoryPoint& point : row.points) {
    points.push_back({point.run, point.time.seconds, point.time.error,
                      point.verdict ? Json(name_of(*point.verdict)) : Json(),
                      point_uses.at(static_cast<std::size_t>(point.use))});
  }
  return {{"name", row.name},
          {"anchor", row.anchor ? Json{row.anchor->seconds, row.anchor->error} : Json()},
          {"points", std::move(points)}};
}

Json history_json(const CardHistory& card) {
  Json runs = Json::array(), rows = Json::array();
  for (const HistoryRun& run : card.runs) {
    runs.push_back({{"number", run.number},
                    {"commit", run.commit},
                    {"date", run.date},
                    {"digest", run.digest},
                    {"accepted", run.accepted}});
  }
  for (const RowHistory& row : card.rows) rows.push_back(history_json(row));
  return {{"source", card.source},     {"gpu", card.setup.gpu},           {"emulated", card.setup.emulated},
          {"model", card.setup.model}, {"settings", card.setup.settings}, {"shape", card.setup.shape},
          {"runs", std::move(runs)},   {"rows", std::move(rows)}};
}

/// A folder of single baselines has RESULTS/NAME/result.json as NAME-XXXX.json.
std::string source_of_baseline(const fs::path& file) {
  const std::string stem = file.stem();
  const std::size_t dash = stem.rfind('-');
  return dash != std::string::npos && stem.size() - dash == 5 ? stem.substr(0, dash) + "/result"
                                                              : source_of(file);
}

CardHistory started_from(const Results& baseline) {
  CardHistory card{source_of_baseline(baseline.file), baseline.setup()};
  card.runs.push_back({1, baseline.fact("commit"), baseline.fact("date")});
  for (const Benchmark& benchmark : baseline.benchmarks) {
    if (!benchmark.time) continue;
    card.rows.push_back({.name = benchmark.name, .points = {{1, row_time_of(*benchmark.time)}}});
    card.rows.back().accept();
  }
  return card;
}

}  // namespace

int CardHistory::anchored_rows() const {
  return static_cast<int>(
      std::ranges::count_if(rows, [](const RowHistory& row) { return row.anchor.has_value(); }));
}

std::string CardHistory::title() const {
  std::string title = setup.gpu + emulation_mark(setup.emulated);
  for (const std::string& part : {setup.model, setup.settings, source}) {
    if (!part.empty()) title += (title.empty() ? "" : ", ") + part;
  }
  return title;
}

std::string source_of(const fs::path& result_file) {
  const fs::path file = fs::absolute(result_file).lexically_normal();
  return file.parent_path().filename() / file.stem();
}

fs::path history_file_in(const fs::path& folder) { return folder / "history.json"; }

GateHistory read_history(const fs::path& folder, const std::vector<std::string>& judged) {
  GateHistory history{history_file_in(folder)};
  std::error_code absent;
  if (fs::exists(fs::symlink_status(history.file, absent))) {
    history.cards = cards_in(history.file);
  } else if (fs::exists(fs::symlink_status(folder, absent))) {
    for (const Results& baseline : read_baselines(folder)) {
      const auto is_it = [&](const std::string& file) { return fs::equivalent(file, baseline.file, absent); };
      if (std::ranges::none_of(judged, is_it)) history.cards.push_back(started_from(baseline));
    }
  }
  return history;
}

void write_history(const GateHistory& history) {
  Json cards = Json::array();
  for (const CardHistory& card : history.cards) cards.push_back(history_json(card));
  const Json json{{"format_version", history_format_version}, {"cards", std::move(cards)}};
  write_atomically(history.file, json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace deltatune
