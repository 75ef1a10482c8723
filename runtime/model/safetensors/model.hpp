#pragma once

#include <filesystem>

#include "runtime/model/checkpoint.hpp"

namespace deltatune {

/// The checkpoint in that config's folder, as transformers reads it.
Checkpoint open_safetensors(const std::filesystem::path& config_path);

/// An FP8 config with no weights beside it is taken to have Qwen's choice of matrices.
ModelShape shape_of_safetensors(const std::filesystem::path& config_path);

}  // namespace deltatune
