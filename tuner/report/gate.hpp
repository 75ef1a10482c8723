#pragma once

#include <string>
#include <vector>

#include "tuner/report/comparison.hpp"
#include "tuner/report/history.hpp"

namespace deltatune {

struct GateOptions {
  double margin = 0;
  bool accept = false;  ///< Make these results the baseline, whatever their verdicts.
  std::string commit;   ///< Of the results that name none.
};

/// Checks one commit's results for regressions, each against its card's history. The returned `history` has
/// them added.
Comparison judge_commit(std::vector<Results> results, GateHistory history, const GateOptions& options);

}  // namespace deltatune
