#pragma once

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/gguf/file.hpp"

namespace deltatune {

/// Points every tensor of the shape at the file's bytes as they are, and notes their types in the shape.
/// A tensor that is missing, misshapen, of an unknown type or left over is refused.
Checkpoint view_tensors(const Gguf& gguf, const ModelShape& dimensions);

/// The same for an MTP block, whatever its number. The file's other tensors are ignored.
MtpBlock view_mtp_block(const Gguf& gguf, const ModelShape& shape);

}  // namespace deltatune
