#pragma once

#include <cstddef>
#include <vector>

#include "tuner/model/model_session.hpp"
#include "tuner/search/space.hpp"

namespace deltatune {

/// Candidates as the search sees them: the variant, the algorithm, and every knob that any variant has.
std::vector<Point> points_of(const std::vector<Candidate>& candidates);

/// The search's starting points: the default, the `winners` that are candidates here, and one of each other
/// variant.
std::vector<std::size_t> starts_of(const TuningTask& tuning_task, const std::vector<Choice>& winners);

}  // namespace deltatune
