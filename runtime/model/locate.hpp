#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <variant>

#include "runtime/model/shape.hpp"

namespace deltatune {

struct ConfigPath : std::filesystem::path {};
struct GgufPath : std::filesystem::path {};

/// What is read from a checkpoint's folder if it is there, beside the config and the weights.
inline constexpr std::array settings_files{
    "generation_config.json", "adapter_config.json", "tokenizer.json",
    "tokenizer_config.json",  "added_tokens.json",   "special_tokens_map.json",
    "chat_template.jinja",    "chat_template.json",  "additional_chat_templates/tool_use.jinja"};

/// Whether the name is that of an auxiliary GGUF file: a vision encoder, a draft model or an importance
/// matrix.
bool lies_beside_models(const std::string& file_name);

/// What a user's name for a model stands for: random weights of a shape, or the file to start from.
std::variant<ModelShape, ConfigPath, GgufPath> locate_model(const std::string& model);

}  // namespace deltatune
