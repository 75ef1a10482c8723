#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/report/history.hpp"
#include "tuner/report/results.hpp"

namespace deltatune {

struct TitledResults {
  std::string title;  ///< The card, or the file where that does not tell it from the others.
  Results results;
};

struct ComparedFile : TitledResults {
  std::optional<TitledResults> baseline;
  std::optional<std::size_t> card;  ///< Its place in the history, if there is one.
};

struct ComparedCell {
  std::optional<Benchmark> benchmark, baseline;  ///< Empty where that file does not have the row.
  std::optional<Change> change;                  ///< Empty where there is nothing to judge.
  std::optional<double> anchor_seconds;
};

struct ComparedRow {
  std::string name;
  std::vector<ComparedCell> cells;  ///< One for each file.
};

/// Result files side by side, each judged against its baseline.
struct Comparison {
  double margin = 0;
  bool by_card = false;  ///< Else the first file is the baseline of the others.
  std::vector<ComparedFile> files;
  std::vector<ComparedRow> rows;

  std::optional<GateHistory> history;  ///< Where the files were judged against one.
  std::vector<std::size_t> gone;       ///< Its cards that have no file.
  bool accepted = false;

  [[nodiscard]] int count(std::size_t file, Verdict verdict) const;
  [[nodiscard]] bool has_verdict(std::size_t file) const;
  [[nodiscard]] bool has_regression(std::size_t file) const;
  [[nodiscard]] bool has_regression() const;
};

/// Each with a title of its own, and no baseline yet.
std::vector<ComparedFile> titled_files(std::vector<Results> results);

/// A row for every name in the files, and then for those that only a baseline has. None is judged yet.
std::vector<ComparedRow> rows_of(const std::vector<ComparedFile>& files);

/// Each file takes its baseline from `baselines` if they are given, and else the first file is that, unless
/// it is of another model.
Comparison line_up(std::vector<Results> results, const std::optional<std::vector<Results>>& baselines,
                   double margin);

/// Sentences: how each file did against its baseline, and what a reader must know to trust that.
std::vector<std::string> findings(const Comparison& comparison);

struct TuningGain {
  int tokens = 0;
  double default_seconds = 0;
  double tuned_seconds = 0;
};

/// Empty for a run that had no profile.
std::vector<TuningGain> tuning_gains(const Results& results);

}  // namespace deltatune
