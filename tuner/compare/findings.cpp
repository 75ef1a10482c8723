#include <fmt/core.h>

#include <set>

#include "tuner/compare/comparison.hpp"
#include "tuner/compare/wording.hpp"

namespace deltatune {
namespace {

using Notes = std::vector<std::string>;

std::string tally(const Comparison& comparison, std::size_t file) {
  std::string counts;
  for (const Verdict verdict : all_verdicts) {
    if (const int count = comparison.count(file, verdict)) {
      counts += fmt::format("{}{} {}", counts.empty() ? "" : ", ", count, name_of(verdict));
    }
  }
  return counts.empty() ? "no timed benchmark in common" : counts;
}

void note_one_sided(const TitledResults& has, const TitledResults& lacks, Notes& notes) {
  constexpr int most_listed = 5;
  std::set<std::string_view> shared;
  for (const Benchmark& benchmark : lacks.results.benchmarks) shared.insert(benchmark.name);
  std::string names;
  int count = 0;
  for (const Benchmark& benchmark : has.results.benchmarks) {
    if (shared.contains(benchmark.name)) continue;
    if (++count <= most_listed) names += (names.empty() ? "" : ", ") + benchmark.name;
  }
  if (count > most_listed) names += fmt::format(" and {} more", count - most_listed);
  if (count > 0) notes.push_back(fmt::format("Only in {}, not in {}: {}.", has.title, lacks.title, names));
}

void note_caveats(const ComparedFile& file, Notes& notes) {
  const Results& results = file.results;
  if (const std::string emulated = generation(results.fact("emulated")); !emulated.empty()) {
    notes.push_back(
        fmt::format("Emulated: {0} ran the kernels of {1} on a newer card. These are not timings of {1}.",
                    results.file, emulated));
  }
  if (file.baseline && !results.agrees_with(file.baseline->results, "model")) {
    const std::string model = results.fact("model"), first = file.baseline->results.fact("model");
    if (!model.empty() && !first.empty()) {
      notes.push_back(
          fmt::format("Models differ: {} ran {}, and the baseline {}.", file.title, model, first));
    }
  }
  for (const Benchmark& benchmark : results.benchmarks) {
    if (benchmark.time) continue;
    notes.push_back(fmt::format("{} in {}: {} ({}).", benchmark.failed ? "Failed" : "Skipped", file.title,
                                benchmark.name, benchmark.label));
  }
}

}  // namespace

Notes findings(const Comparison& comparison) {
  Notes notes;
  for (std::size_t index = 0; index < comparison.files.size(); ++index) {
    const ComparedFile& file = comparison.files[index];
    if (file.baseline) {
      notes.push_back(fmt::format("From {} to {}: {} (margin {:g}%).", file.baseline->title, file.title,
                                  tally(comparison, index), 100 * comparison.margin));
      note_one_sided(*file.baseline, file, notes);
      note_one_sided(file, *file.baseline, notes);
    } else if (comparison.by_card) {
      notes.push_back(fmt::format("No baseline for {}: none has the card, model and settings of {}.",
                                  file.title, file.results.file));
    }
  }
  for (const ComparedFile& file : comparison.files) note_caveats(file, notes);
  return notes;
}

}  // namespace deltatune
