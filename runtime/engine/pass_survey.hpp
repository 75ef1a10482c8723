#pragma once

#include <map>

#include "runtime/ops/plan.hpp"
#include "runtime/ops/survey.hpp"

namespace deltatune {

struct PassSurvey : Survey {
  std::map<int, std::size_t> scratch_by_slice;  ///< Of passes up to that many rows.
};

/// The kernels and scratch of every form of pass that the plan can meet, up to `longest` rows.
PassSurvey survey_passes(const Plan& plan, int longest = longest_slice);

}  // namespace deltatune
