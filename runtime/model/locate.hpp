#pragma once

#include <filesystem>
#include <string>
#include <variant>

#include "runtime/model/shape.hpp"

namespace deltatune {

struct ConfigPath : std::filesystem::path {};
struct GgufPath : std::filesystem::path {};

/// What a user's name for a model stands for: random weights of a shape, or the file to start from.
std::variant<ModelShape, ConfigPath, GgufPath> locate_model(const std::string& model);

}  // namespace deltatune
