#pragma once

#include <cstddef>
#include <vector>

#include "tuner/search/space.hpp"
#include "tuner/tune/model_session.hpp"

namespace deltatune {

/// Candidates as the search sees them: the variant, the algorithm, and every knob that any variant has.
std::vector<Point> points_of(const std::vector<Candidate>& candidates);

/// Where the search begins: the default, those `winners` that compete here, and one of each other variant.
std::vector<std::size_t> starts_of(const Contest& contest, const std::vector<Choice>& winners);

}  // namespace deltatune
