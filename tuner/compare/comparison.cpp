#include "tuner/compare/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tuner/compare/wording.hpp"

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
        return std::filesystem::path(file.file).stem().string() + emulation_mark(file);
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

std::string tally(const Comparison& comparison, std::size_t file) {
  std::string counts;
  for (const Verdict verdict : {Verdict::slower, Verdict::faster, Verdict::unsure, Verdict::same}) {
    if (const int count = comparison.count(file, verdict)) {
      counts += fmt::format("{}{} {}", counts.empty() ? "" : ", ", count, name_of(verdict));
    }
  }
  return counts.empty() ? "no timed benchmark in common" : counts;
}

void note_one_sided(const Comparison& comparison, std::size_t has, std::size_t lacks,
                    std::vector<std::string>& notes) {
  constexpr int most_listed = 5;
  std::string names;
  int count = 0;
  for (const ComparedRow& row : comparison.rows) {
    if (!row.cells[has].benchmark || row.cells[lacks].benchmark) continue;
    if (++count <= most_listed) names += (names.empty() ? "" : ", ") + row.name;
  }
  if (count > most_listed) names += fmt::format(" and {} more", count - most_listed);
  if (count == 0) return;
  notes.push_back(fmt::format("Only in {}, not in {}: {}.", comparison.files[has].title,
                              comparison.files[lacks].title, names));
}

void note_caveats(const ComparedFile& file, const ComparedFile& baseline, std::vector<std::string>& notes) {
  const Results& results = file.results;
  if (const std::string emulated = generation(results.fact("emulated")); !emulated.empty()) {
    notes.push_back(
        fmt::format("Emulated: {0} ran the kernels of {1} on a newer card. These are not timings of {1}.",
                    results.file, emulated));
  }
  if (const std::string model = results.fact("model"), first = baseline.results.fact("model");
      model != first && !model.empty() && !first.empty()) {
    notes.push_back(fmt::format("Models differ: {} ran {}, and the baseline {}.", file.title, model, first));
  }
  for (const Benchmark& benchmark : results.benchmarks) {
    if (!benchmark.time) {
      notes.push_back(fmt::format("Skipped in {}: {} ({}).", file.title, benchmark.name, benchmark.label));
    }
  }
}

}  // namespace

int Comparison::count(std::size_t file, Verdict verdict) const {
  return static_cast<int>(std::count_if(rows.begin(), rows.end(), [&](const ComparedRow& row) {
    return row.cells[file].change && row.cells[file].change->verdict == verdict;
  }));
}

bool Comparison::has_regression() const {
  for (std::size_t file = 1; file < files.size(); ++file) {
    if (count(file, Verdict::slower) > 0) return true;
  }
  return false;
}

Comparison line_up(std::vector<Results> results, double margin) {
  Comparison comparison{margin};
  const std::vector<std::string> titles = titles_of(results);
  std::map<std::string, std::size_t> places;
  for (std::size_t file = 0; file < results.size(); ++file) {
    for (const Benchmark& benchmark : results[file].benchmarks) {
      const auto [place, is_new] = places.try_emplace(benchmark.name, comparison.rows.size());
      if (is_new) comparison.rows.push_back({benchmark.name, std::vector<ComparedCell>(results.size())});
      std::vector<ComparedCell>& cells = comparison.rows[place->second].cells;
      cells[file].benchmark = benchmark;
      if (const auto& baseline = cells.front().benchmark;
          file > 0 && benchmark.time && baseline && baseline->time) {
        cells[file].change = judge(*baseline->time, *benchmark.time, margin);
      }
    }
    comparison.files.push_back({titles[file], std::move(results[file])});
  }
  return comparison;
}

std::vector<std::string> findings(const Comparison& comparison) {
  const ComparedFile& baseline = comparison.files.front();
  std::vector<std::string> notes;
  for (std::size_t file = 1; file < comparison.files.size(); ++file) {
    notes.push_back(fmt::format("From {} to {}: {} (margin {:g}%).", baseline.title,
                                comparison.files[file].title, tally(comparison, file),
                                100 * comparison.margin));
    note_one_sided(comparison, 0, file, notes);
    note_one_sided(comparison, file, 0, notes);
  }
  for (const ComparedFile& file : comparison.files) note_caveats(file, baseline, notes);
  return notes;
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
