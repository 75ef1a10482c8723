// The regression gate's benchmark history, and the file that holds it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tuner/report/results.hpp"
#include "tuner/report/row_history.hpp"

namespace deltatune {

constexpr int history_format_version = 2;  // Version 1 of the folder has one result for each card.

struct HistoryRun {
  int number = 0;
  std::string commit, date;
  std::string digest;  ///< Detects a result submitted twice. Empty if it had no date.
  bool accepted = false;
};

/// The results of one runner's card with one model.
struct CardHistory {
  std::string source;  ///< See `source_of`.
  BenchSetup setup;
  std::vector<HistoryRun> runs;  ///< Oldest first.
  std::vector<RowHistory> rows;

  [[nodiscard]] int anchored_rows() const;
  [[nodiscard]] std::string title() const;
};

struct GateHistory {
  std::filesystem::path file;
  std::vector<CardHistory> cards;
};

/// "sm_90/result" from "results/sm_90/result.json". It tells two runners with the same card apart.
std::string source_of(const std::filesystem::path& result_file);

std::filesystem::path history_file_in(const std::filesystem::path& folder);

/// In a folder with no history yet, each result that is not among `judged` starts one.
GateHistory read_history(const std::filesystem::path& folder, const std::vector<std::string>& judged);

void write_history(const GateHistory& history);

}  // namespace deltatune
