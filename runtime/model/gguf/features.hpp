// What a GGUF file is, and whether it asks for more than this library computes.
#pragma once

#include <string_view>

#include "runtime/model/gguf/file.hpp"

namespace deltatune {

/// Such as "a vision encoder (mmproj)", for a file that comes with a model. Otherwise empty.
std::string_view side_file_kind(const Gguf& gguf);

/// Whether the architecture is qwen35moe.
bool has_experts(const Gguf& gguf);

/// The keys under the architecture's name, such as "block_count".
ConfigFields hyperparameters_of(const Gguf& gguf);

/// Refuses by name all but a Qwen3.5 model with the released maths.
void refuse_unsupported(const Gguf& gguf);

}  // namespace deltatune
