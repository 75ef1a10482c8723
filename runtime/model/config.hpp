#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/model/safetensors/fp8.hpp"
#include "runtime/model/shape.hpp"
#include "runtime/support/json.hpp"

namespace deltatune {

struct ModelConfig {
  ModelShape shape;
  std::vector<int> end_tokens;
  Quantisation quantisation = Quantisation::none;
  bool declares_mtp_block = false;
  std::string weights_file;  ///< Empty unless the config names one.
};

/// Reads a config.json. Whatever is not a Qwen3.5 model in 16 bits, 32 or FP8 is refused by name.
ModelConfig read_config(const std::filesystem::path& path);

/// Refuses by name a setting that would change the maths. People write them at either level of config.json,
/// and in generation_config.json.
void refuse_other_maths(const Json& settings, const std::string& origin);

}  // namespace deltatune
