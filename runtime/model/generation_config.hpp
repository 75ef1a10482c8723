#pragma once

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/folder.hpp"

namespace deltatune {

/// Adds the end tokens and chat's sampling from the folder's generation_config.json, and a warning of
/// whatever else would make transformers choose other tokens. Without that file, older checkpoints keep such
/// settings in `config`.
void read_generation_config(const Folder& folder, const std::filesystem::path& config,
                            Checkpoint& checkpoint);

}  // namespace deltatune
