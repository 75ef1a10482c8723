#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "tuner/report/results.hpp"

namespace deltatune {

/// The results in a folder and those below it, linked ones too. Other JSON, such as a profile, is passed
/// over.
std::vector<Results> read_baselines(const std::filesystem::path& folder);

/// The one of the same card, model and settings, unless that is `results` itself. Two are bad input.
std::optional<Results> baseline_for(const Results& results, const std::vector<Results>& baselines);

}  // namespace deltatune
