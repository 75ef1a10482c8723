#pragma once

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/gguf/file.hpp"

namespace deltatune {

/// From the header alone. Whatever is not a whole, dense Qwen3.5 model is refused by name.
ModelShape shape_of(const Gguf& gguf);

/// Matrices stay where the file has them.
Checkpoint checkpoint_of(Gguf contents);

}  // namespace deltatune
