#pragma once

#include "runtime/model/folder.hpp"
#include "runtime/model/safetensors/shards.hpp"

namespace deltatune {

/// transformers applies an adapter that it finds, so the base weights alone would be another model.
void refuse_adapter(const Folder& folder);
void refuse_adapter(const Shards& shards);

}  // namespace deltatune
