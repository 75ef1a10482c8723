#include "tuner/report/comparison.hpp"

#include <algorithm>
#include <set>

#include "tuner/report/baselines.hpp"
#include "tuner/report/wording.hpp"

namespace deltatune {
namespace {

/// The first way of naming the files that gives each a name of its own.
std::vector<std::string> titles_of(const std::vector<Results>& files) {
  using Naming = std::string (*)(const Results&);
  const std::initializer_list<Naming> namings{
      [](const Results& file) {
        return file.fact("gpu").empty() ? "" : file.fact("gpu") + emulation_mark(file);
      },
      [](const Results& file) {
        if (file.fact("gpu").empty() || file.fact("model").empty()) return std::string();
        return file.fact("gpu") + emulation_mark(file) + ", " + file.fact("model");
      },
      [](const Results& file) {
        return std::filesystem::path(file.file).stem().string() + emulation_mark(file);
      },
      [](const Results& file) {
        if (file.fact("gpu").empty()) return std::string();
        return file.fact("gpu") + emulation_mark(file) + ", " + source_of(file.file);
      },
      [](const Results& file) { return file.file + emulation_mark(file); }};
  std::vector<std::string> titles(files.size());
  for (const Naming naming : namings) {
    std::transform(files.begin(), files.end(), titles.begin(), naming);
    const std::set distinct(titles.begin(), titles.end());
    if (distinct.size() == titles.size() && !distinct.contains("")) break;
  }
  return titles;
}

void judge_file(Comparison& comparison, std::size_t file) {
  std::vector<ComparedCell*> timed;
  for (ComparedRow& row : comparison.rows) {
    ComparedCell& cell = row.cells[file];
    if (!cell.benchmark || !cell.baseline || !cell.baseline->time) continue;
    if (cell.benchmark->time) timed.push_back(&cell);
    if (cell.benchmark->failed) cell.change = Change{.verdict = Verdict::failed};
  }
  for (ComparedCell* cell : timed) {
    cell->change = judge(*cell->baseline->time, *cell->benchmark->time, comparison.margin,
                         static_cast<int>(timed.size()));
  }
}

}  // namespace

int Comparison::count(std::size_t file, Verdict verdict) const {
  return static_cast<int>(std::count_if(rows.begin(), rows.end(), [&](const ComparedRow& row) {
    return row.cells[file].change && row.cells[file].change->verdict == verdict;
  }));
}

bool Comparison::has_verdict(std::size_t file) const {
  return std::ranges::any_of(rows,
                             [&](const ComparedRow& row) { return row.cells[file].change.has_value(); });
}

bool Comparison::has_regression(std::size_t file) const {
  return std::ranges::any_of(rows, [&](const ComparedRow& row) {
    return row.cells[file].change && is_regression(row.cells[file].change->verdict);
  });
}

bool Comparison::has_regression() const {
  for (std::size_t file = 0; file < files.size(); ++file) {
    if (has_regression(file)) return true;
  }
  return !gone.empty();
}

std::vector<ComparedFile> titled_files(std::vector<Results> results) {
  const std::vector<std::string> titles = titles_of(results);
  std::vector<ComparedFile> files;
  files.reserve(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) files.push_back({{titles[i], std::move(results[i])}});
  return files;
}

std::vector<ComparedRow> rows_of(const std::vector<ComparedFile>& files) {
  std::vector<ComparedRow> rows;
  std::map<std::string, std::size_t> places;
  const auto cells_of = [&](const Benchmark& benchmark) -> std::vector<ComparedCell>& {
    const auto [place, is_new] = places.try_emplace(benchmark.name, rows.size());
    if (is_new) rows.push_back({benchmark.name, std::vector<ComparedCell>(files.size())});
    return rows[place->second].cells;
  };
  for (std::size_t file = 0; file < files.size(); ++file) {
    for (const Benchmark& benchmark : files[file].results.benchmarks)
      cells_of(benchmark)[file].benchmark = benchmark;
  }
  for (std::size_t file = 0; file < files.size(); ++file) {
    if (!files[file].baseline) continue;
    for (const Benchmark& benchmark : files[file].baseline->results.benchmarks)
      cells_of(benchmark)[file].baseline = benchmark;
  }
  return rows;
}

Comparison line_up(std::vector<Results> results, const std::optional<std::vector<Results>>& baselines,
                   double margin) {
  Comparison comparison{margin, baselines.has_value(), titled_files(std::move(results))};
  for (ComparedFile& file : comparison.files) {
    const ComparedFile& first = comparison.files.front();
    if (baselines) {
      if (const auto own = baseline_for(file.results, *baselines)) file.baseline = {own->file, *own};
    } else if (&file != &first && !file.results.setup().has_other_model_than(first.results.setup())) {
      file.baseline = first;
    }
  }
  comparison.rows = rows_of(comparison.files);
  for (std::size_t file = 0; file < comparison.files.size(); ++file) judge_file(comparison, file);
  return comparison;
}

std::vector<TuningGain> tuning_gains(const Results& results) {
  std::vector<TuningGain> gains;
  if (results.fact("profile") == "none") return gains;
  const std::map<int, Benchmark> tuned = results.series("prefill");
  for (const auto& [tokens, untuned] : results.series("default")) {
    if (tuned.contains(tokens))
      gains.push_back({tokens, untuned.time->seconds, tuned.at(tokens).time->seconds});
  }
  return gains;
}

}  // namespace deltatune
