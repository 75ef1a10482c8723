#pragma once

#include "runtime/model/gguf/file.hpp"
#include "runtime/model/shape.hpp"

namespace deltatune {

/// The shape without its types. Other architectures, and files that are no model, are refused by name.
ModelShape dimensions_of(const Gguf& gguf);

}  // namespace deltatune
