#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace deltatune::text {

constexpr std::int32_t max_token_count = 1 << 20;

/// Ids alone would not help: a tokenizer that is there is always read.
constexpr const char* unsupported_advice =
    "that is not supported; use the model's original tokenizer files, or move tokenizer.json away and give "
    "token ids";

struct Token {
  std::string bytes;
  std::int32_t id = 0;
};

/// What a tokenizer's file says, in bytes rather than in its own spelling of them.
struct Definition {
  std::vector<Token> vocabulary;
  std::vector<std::pair<std::string, std::string>> merges;  ///< The first applies first.
  bool whole_words_first = false;                           ///< A word in the vocabulary skips the merges.
  std::vector<Token> added;                                 ///< Looked for in the text as it is given.
  std::vector<Token> added_normalized;                      ///< Looked for after normalising.
  std::vector<Token> output_only;  ///< In the vocabulary but not spelled as bytes, so no text makes them.
  bool nfc = false;
  std::vector<std::string> split_patterns;  ///< Each cuts the pieces that the one before it leaves.

  void add_spelled(std::string_view spelling, std::int32_t id);

  /// Of two spellings, apart or joined by a space. False unless both spell bytes.
  [[nodiscard]] bool add_merge(std::string_view left, std::string_view right);
  [[nodiscard]] bool add_merge(std::string_view both);
};

/// Whatever would change the ids and is not supported is refused by name.
Definition parse_definition(std::string_view json, std::string_view origin);
Definition read_definition(const std::filesystem::path& file);

}  // namespace deltatune::text
