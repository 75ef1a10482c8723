#pragma once

#include <map>

#include "runtime/ops/dry_run.hpp"
#include "runtime/ops/plan.hpp"

namespace deltatune {

struct PassDryRun : DryRun {
  std::map<int, std::size_t> scratch_by_slice;  ///< Scratch bytes for passes of up to that many rows.
};

/// The kernels and scratch of every batch shape that the plan can meet, up to `longest` rows.
PassDryRun dry_run_passes(const Plan& plan, int longest = longest_slice);

}  // namespace deltatune
