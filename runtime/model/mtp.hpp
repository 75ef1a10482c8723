// Finds a model's multi-token prediction (MTP) block: in a file that the user names, in the model's own
// files, or in an mtp-*.gguf beside them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "deltatune/error.hpp"
#include "runtime/model/checkpoint.hpp"

namespace deltatune {

/// `checkpoint` is that of `model`, and `draft_model` a GGUF file or empty. If there is no whole block that
/// fits, the error is bad input and names the cause.
Checkpoint with_mtp_block(Checkpoint checkpoint, const std::string& model,
                          const std::filesystem::path& draft_model);

/// The same, without touching any weights. A config.json with none beside it is taken at its word.
ModelShape with_mtp_block(ModelShape shape, const std::string& model,
                          const std::filesystem::path& draft_model);

/// Of a checkpoint or a shape. Where the model has no whole block, it stays as it is.
template <class Model>
Model with_any_mtp_block(Model checkpoint, const std::string& model) {
  try {
    return with_mtp_block(checkpoint, model, "");
  } catch (const Error&) {
    return checkpoint;
  }
}

Checkpoint without_mtp_block(Checkpoint checkpoint);

/// The mtp-*.gguf files in a GGUF file's folder. One that is named after it comes first.
std::vector<std::filesystem::path> mtp_files_beside(const std::filesystem::path& gguf);

}  // namespace deltatune
