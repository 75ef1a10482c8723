#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/compare/results.hpp"

namespace deltatune {

struct ComparedFile {
  std::string title;  ///< The card, or the file where that does not tell it from the others.
  Results results;
};

struct ComparedCell {
  std::optional<Benchmark> benchmark;  ///< Empty if this file does not have it.
  std::optional<Change> change;        ///< Against the baseline, where both have a time.
};

struct ComparedRow {
  std::string name;
  std::vector<ComparedCell> cells;  ///< One for each file.
};

/// Result files side by side. The first is the baseline.
struct Comparison {
  double margin = 0;
  std::vector<ComparedFile> files;
  std::vector<ComparedRow> rows;

  [[nodiscard]] int count(std::size_t file, Verdict verdict) const;
  [[nodiscard]] bool has_regression() const;
};

Comparison line_up(std::vector<Results> results, double margin);

/// Sentences: how each file did against the baseline, and what a reader must know to trust that.
std::vector<std::string> findings(const Comparison& comparison);

struct TuningGain {
  int tokens = 0;
  double default_seconds = 0;
  double tuned_seconds = 0;
};

/// Empty for a run that had no profile.
std::vector<TuningGain> tuning_gains(const Results& results);

}  // namespace deltatune
