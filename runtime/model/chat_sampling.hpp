#pragma once

#include <string>

#include "runtime/sampling/decoding_options.hpp"

namespace deltatune {

class ConfigFields;

/// The sampling settings that a checkpoint asks for in chat.
struct ChatSampling {
  /// Qwen's recommended values, unless the checkpoint sets a temperature or a truncation such as top-k.
  [[nodiscard]] Decoding decoding(bool thinking) const;

  DecodingOptions named;
  std::string origin;
  std::string unsupported;  ///< As KEY=VALUE, ... It matters only to a chat that relies on these settings.
};

ChatSampling sampling_of_generation_config(const ConfigFields& fields);
ChatSampling sampling_of_gguf(const ConfigFields& fields);

}  // namespace deltatune
