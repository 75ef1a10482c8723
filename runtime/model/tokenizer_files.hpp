#pragma once

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/folder.hpp"

namespace deltatune {

/// The tokenizer that transformers makes of a folder's tokenizer.json and the files beside it.
TokenizerFiles read_tokenizer_files(const Folder& folder);

}  // namespace deltatune
