#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace deltatune {

/// The files that belong to a model, whether or not they exist or are sound. None for random weights.
std::vector<std::filesystem::path> model_files(const std::string& model);

}  // namespace deltatune
