#pragma once

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/gguf/file.hpp"

namespace deltatune {

/// A file may have no tokenizer. One that it has must be Qwen's.
TokenizerFiles tokenizer_files_of(const Gguf& gguf);

}  // namespace deltatune
