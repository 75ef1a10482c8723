// The regression gate: checks a commit's benchmark results against each card's history.
#include "tuner/report/gate.hpp"

#include <algorithm>
#include <map>

#include "runtime/support/errors.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune {
namespace {

constexpr int kept_runs = 100;

bool is_claimed(const std::vector<ComparedFile>& files, std::size_t card) {
  return std::ranges::any_of(files, [&](const ComparedFile& file) { return file.card == card; });
}

void refuse_twins(const std::vector<ComparedFile>& files) {
  for (auto file = files.begin(); file != files.end(); ++file) {
    for (auto other = files.begin(); other != file; ++other) {
      const Results &first = other->results, &second = file->results;
      if (source_of(first.file) != source_of(second.file) || !first.setup().is_same(second.setup())) continue;
      throw bad_input("{} and {} would share one history; give each runner's folder a name of its own",
                      first.file, second.file);
    }
  }
}

/// A file takes the history of its own source, else one of its card and model that no other file has, as
/// after a runner was renamed, else a new one.
void assign_histories(std::vector<ComparedFile>& files, std::vector<CardHistory>& cards) {
  for (const bool by_source : {true, false}) {
    for (ComparedFile& file : files) {
      for (std::size_t card = 0; card < cards.size() && !file.card; ++card) {
        const bool fits =
            by_source ? cards[card].source == source_of(file.results.file) : cards[card].anchored_rows() > 0;
        if (fits && cards[card].setup.is_same(file.results.setup()) && !is_claimed(files, card))
          file.card = card;
      }
    }
  }
  for (ComparedFile& file : files) {
    if (!file.card) {
      file.card = cards.size();
      cards.push_back({.setup = file.results.setup()});
    }
    CardHistory& card = cards[*file.card];
    card.source = source_of(file.results.file);
    if (card.setup.shape.empty()) card.setup.shape = file.results.setup().shape;
  }
}

/// A card that ran another model this time is still there.
bool is_gone(const std::vector<ComparedFile>& files, const std::vector<CardHistory>& cards,
             std::size_t index) {
  const CardHistory& card = cards[index];
  return card.anchored_rows() > 0 && std::ranges::none_of(files, [&](const ComparedFile& file) {
           const CardHistory& present = cards[*file.card];
           return file.card == index ||
                  (present.source == card.source && present.setup.has_card_of(card.setup) &&
                   !present.setup.is_same(card.setup));
         });
}

/// The history's recent levels, in the form of a baseline's results.
TitledResults levels_of(const CardHistory& card, const std::string& file) {
  TitledResults levels{"its history", {file}};
  for (const RowHistory& row : card.rows) {
    if (row.anchor) levels.results.benchmarks.push_back({row.name, Estimate{row.level().seconds}});
  }
  return levels;
}

std::string digest_of(const Results& results) {
  if (results.fact("date").empty()) return "";
  std::string text = results.fact("date") + results.fact("commit");
  for (const Benchmark& benchmark : results.benchmarks)
    text += fmt::format("\n{} {}", benchmark.name, benchmark.time ? benchmark.time->seconds : 0);
  return hash_of(text);
}

/// Checks one result file against its card's history.
class CardRun {
 public:
  CardRun(Comparison& comparison, std::size_t file, CardHistory& card, const GateOptions& options,
          int judged_rows)
      : card_(card) {
    const Results& results = comparison.files[file].results;
    run_ = {card.runs.empty() ? 1 : card.runs.back().number + 1,
            results.fact("commit").empty() ? options.commit : results.fact("commit"), results.fact("date"),
            digest_of(results), options.accept};
    is_repeat_ = !run_.digest.empty() && !card.runs.empty() && card.runs.back().digest == run_.digest;

    std::map<std::string, std::size_t> places;
    for (std::size_t i = 0; i < card.rows.size(); ++i) places.emplace(card.rows[i].name, i);
    cells_.resize(card.rows.size());
    for (ComparedRow& row : comparison.rows) {
      ComparedCell& cell = row.cells[file];
      if (!cell.benchmark && !cell.baseline) continue;
      if (const auto place = places.find(row.name); place != places.end()) {
        cells_[place->second] = &cell;
      } else {
        card.rows.push_back({row.name});
        cells_.push_back(&cell);
      }
    }
    limits_ = limits_of(card.rows, options.margin, judged_rows);
  }

  void judge() {
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      const RowHistory& row = card_.rows[i];
      if (!row.anchor || !cells_[i]) continue;
      ComparedCell& cell = *cells_[i];
      cell.anchor_seconds = row.anchor->seconds;
      if (cell.benchmark && cell.benchmark->time) {
        cell.change = row.judge(*cell.benchmark->time, run_.number - (is_repeat_ ? 1 : 0), limits_[i]);
        if (cell.change->is_from_anchor) cell.baseline->time->seconds = row.anchor->seconds;
      } else {
        cell.change = {.verdict = cell.benchmark && cell.benchmark->failed ? Verdict::failed : Verdict::gone};
      }
    }
  }

  /// A job that is run again on the same results brings no new evidence.
  void record(bool has_passed) {
    if (is_repeat_ && !run_.accepted) return;
    card_.runs.push_back(run_);
    std::erase_if(card_.runs, [&](const HistoryRun& run) { return run.number <= run_.number - kept_runs; });
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      RowHistory& row = card_.rows[i];
      if (cells_[i]) {
        row.points.push_back(point_of(*cells_[i]));
        if (run_.accepted) {
          row.accept();
        } else if (has_passed) {
          row.learn(limits_[i]);
        }
      }
      row.drop_points_before(card_.runs.front().number);
    }
    std::erase_if(card_.rows, [](const RowHistory& row) { return row.points.empty(); });
  }

 private:
  [[nodiscard]] HistoryPoint point_of(const ComparedCell& cell) const {
    HistoryPoint point{run_.number};
    if (cell.benchmark && cell.benchmark->time) point.time = row_time_of(*cell.benchmark->time);
    if (cell.change) point.verdict = cell.change->verdict;
    return point;
  }

  CardHistory& card_;
  HistoryRun run_;
  bool is_repeat_ = false;
  std::vector<ComparedCell*> cells_;  ///< For each of the card's rows; null for one that it no longer has.
  std::vector<RowLimits> limits_;
};

}  // namespace

Comparison judge_commit(std::vector<Results> results, GateHistory history, const GateOptions& options) {
  Comparison comparison{.margin = options.margin,
                        .by_card = true,
                        .files = titled_files(std::move(results)),
                        .accepted = options.accept};
  refuse_twins(comparison.files);
  assign_histories(comparison.files, history.cards);

  int judged_rows = 0;
  for (ComparedFile& file : comparison.files) {
    const CardHistory& card = history.cards[*file.card];
    judged_rows += card.anchored_rows();
    if (card.anchored_rows() > 0) file.baseline = levels_of(card, history.file);
  }
  comparison.rows = rows_of(comparison.files);
  for (std::size_t file = 0; file < comparison.files.size(); ++file) {
    CardRun run(comparison, file, history.cards[*comparison.files[file].card], options, judged_rows);
    run.judge();
    run.record(!comparison.has_regression(file));
  }

  for (std::size_t card = 0; card < history.cards.size(); ++card) {
    if (!is_gone(comparison.files, history.cards, card)) continue;
    comparison.gone.push_back(card);
    if (!options.accept) continue;
    for (RowHistory& row : history.cards[card].rows) row.anchor.reset();
  }
  comparison.history = std::move(history);
  return comparison;
}

}  // namespace deltatune
