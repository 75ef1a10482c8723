#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace deltatune {

/// The files that a command given this --model, --profile and --bundle reads, or would read if they existed.
std::vector<std::filesystem::path> input_files(const std::string& model, const std::string& profile,
                                               const std::filesystem::path& bundle = {});

}  // namespace deltatune
