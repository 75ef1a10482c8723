#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "deltatune/error.hpp"
#include "runtime/model/folder.hpp"

namespace deltatune {

struct DeclaredToken {
  std::string text;
  bool normalized = false;
  std::string origin;  ///< Its file, for messages.
};

using DeclaredTokens = std::map<std::int32_t, DeclaredToken>;

/// What tokenizer_config.json, special_tokens_map.json and added_tokens.json add to a tokenizer.json.
struct TokenSettings {
  DeclaredTokens overriding;           ///< They replace a token that tokenizer.json adds under the same id.
  DeclaredTokens yielding;             ///< They give way to it.
  std::vector<DeclaredToken> special;  ///< Named without an id, in the order in which transformers adds them.
  std::vector<std::string> end_texts;
  std::optional<Error> unsupported;  ///< It matters only if there is a tokenizer.
};

TokenSettings read_token_settings(const Folder& folder);

}  // namespace deltatune
