#pragma once

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/gguf/file.hpp"

namespace deltatune {

/// From the header alone. Whatever is not a whole Qwen3.5 model is refused by name.
ModelShape shape_of(const Gguf& gguf);

/// Matrices stay where the file has them.
Checkpoint checkpoint_of(Gguf contents);

/// The file's MTP block, which must be whole and fit a model of this shape.
MtpBlock mtp_block_of(const std::shared_ptr<const Gguf>& gguf, const ModelShape& shape);

}  // namespace deltatune
