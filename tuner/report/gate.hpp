#pragma once

#include <string>
#include <vector>

#include "tuner/report/comparison.hpp"
#include "tuner/report/history.hpp"

namespace deltatune {

struct GateOptions {
  double margin = 0;
  bool accept = false;  ///< Hold later commits to these results, whatever their verdicts.
  std::string commit;   ///< Of the results that name none.
};

/// Judges one commit's results, each against its own card's past. The comparison's `history` has them added.
Comparison judge_commit(std::vector<Results> results, GateHistory history, const GateOptions& options);

}  // namespace deltatune
