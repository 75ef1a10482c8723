#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace deltatune {

/// The files that are read for this model, profile, bundle and draft model, or would be if they existed. No
/// output may replace one.
std::vector<std::filesystem::path> input_files(const std::string& model, const std::string& profile,
                                               const std::filesystem::path& bundle = {},
                                               const std::filesystem::path& draft_model = {});

}  // namespace deltatune
