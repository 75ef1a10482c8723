// The summary sentences of a benchmark comparison.
#include <fmt/core.h>

#include <set>

#include "tuner/report/comparison.hpp"
#include "tuner/report/wording.hpp"

namespace deltatune {
namespace {

using Notes = std::vector<std::string>;

constexpr int most_listed = 5;

std::string tally(const Comparison& comparison, std::size_t file) {
  std::string counts;
  for (const Verdict verdict : all_verdicts) {
    if (const int count = comparison.count(file, verdict)) {
      counts += fmt::format("{}{} {}", counts.empty() ? "" : ", ", count, name_of(verdict));
    }
  }
  return counts.empty() ? "no timed benchmark in common" : counts;
}

/// The first few rows that `has` has and `lacks` lacks, after `heading`.
void note_one_sided(const std::string& heading, const Results& has, const Results& lacks, Notes& notes) {
  std::set<std::string_view> shared;
  for (const Benchmark& benchmark : lacks.benchmarks) shared.insert(benchmark.name);
  std::string names;
  int count = 0;
  for (const Benchmark& benchmark : has.benchmarks) {
    if (shared.contains(benchmark.name)) continue;
    if (++count <= most_listed) names += (names.empty() ? "" : ", ") + benchmark.name;
  }
  if (count > most_listed) names += fmt::format(" and {} more", count - most_listed);
  if (count > 0) notes.push_back(fmt::format("{}: {}.", heading, names));
}

void note_caveats(const ComparedFile& file, Notes& notes) {
  const Results& results = file.results;
  if (const std::string emulated = generation(results.fact("emulated")); !emulated.empty()) {
    notes.push_back(
        fmt::format("Emulated: {0} ran the kernels of {1} on a newer card. These are not timings of {1}.",
                    results.file, emulated));
  }
  for (const Benchmark& benchmark : results.benchmarks) {
    if (benchmark.time) continue;
    notes.push_back(fmt::format("{} in {}: {} ({}).", benchmark.failed ? "Failed" : "Skipped", file.title,
                                benchmark.name, benchmark.label));
  }
}

void note_slowdowns(const Comparison& comparison, std::size_t file, Notes& notes) {
  int listed = 0;
  for (const ComparedRow& row : comparison.rows) {
    const ComparedCell& cell = row.cells[file];
    if (!cell.change || cell.change->verdict != Verdict::slower || ++listed > most_listed) continue;
    notes.push_back(fmt::format("Slower in {}: {}, {} against its {} of {}.", comparison.files[file].title,
                                row.name, ratio_text(*cell.change),
                                cell.change->is_from_anchor ? "anchor" : "recent level",
                                duration_text(cell.baseline->time->seconds)));
  }
}

void note_verdicts(const Comparison& comparison, std::size_t index, Notes& notes) {
  const ComparedFile& file = comparison.files[index];
  const std::string counts =
      fmt::format("{} (margin {:g}%)", tally(comparison, index), 100 * comparison.margin);
  const Results &before = file.baseline->results, &now = file.results;
  if (comparison.history) {
    notes.push_back(fmt::format("{} against its history: {}.", file.title, counts));
    note_slowdowns(comparison, index, notes);
    note_one_sided("Gone from " + file.title, before, now, notes);
    note_one_sided("New in " + file.title, now, before, notes);
    return;
  }
  const std::string& baseline = file.baseline->title;
  notes.push_back(fmt::format("From {} to {}: {}.", baseline, file.title, counts));
  note_one_sided(fmt::format("Only in {}, not in {}", baseline, file.title), before, now, notes);
  note_one_sided(fmt::format("Only in {}, not in {}", file.title, baseline), now, before, notes);
}

std::string model_of(const Results& results) {
  const std::string shape = results.fact("shape");
  return results.fact("model") + (shape.empty() ? "" : " (" + shape + ")");
}

std::string why_unjudged(const Comparison& comparison, const ComparedFile& file) {
  if (comparison.history)
    return fmt::format("No history for {} yet: {} is its first run.", file.title, file.results.file);
  if (comparison.by_card) {
    return fmt::format("No baseline for {}: none has the card, model and settings of {}.", file.title,
                       file.results.file);
  }
  return fmt::format("Models differ, so {} is not judged: it ran {}, and the baseline {}.", file.title,
                     model_of(file.results), model_of(comparison.files.front().results));
}

}  // namespace

Notes findings(const Comparison& comparison) {
  Notes notes;
  for (std::size_t index = 0; index < comparison.files.size(); ++index) {
    const ComparedFile& file = comparison.files[index];
    if (file.baseline) {
      note_verdicts(comparison, index, notes);
    } else if (comparison.by_card || index > 0) {
      notes.push_back(why_unjudged(comparison, file));
    }
  }
  for (const std::size_t card : comparison.gone)
    notes.push_back(
        fmt::format("Gone: {} has a history, and no result now.", comparison.history->cards[card].title()));
  for (const ComparedFile& file : comparison.files) note_caveats(file, notes);
  if (comparison.accepted) {
    notes.emplace_back("Accepted: later runs are held to these results.");
  } else if (comparison.history && comparison.has_regression()) {
    notes.emplace_back("If this is meant, run the gate again with --accept.");
  }
  return notes;
}

}  // namespace deltatune
