#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/text/definition.hpp"

namespace deltatune {

/// A byte-level BPE. Copies are cheap, and any number of threads may use one.
class Tokenizer {
 public:
  Tokenizer(text::Definition definition, std::string_view origin);

  /// Of a tokenizer.json. A damaged file, or one with a feature that is not supported, is bad input.
  static Tokenizer load(const std::filesystem::path& file);
  static Tokenizer parse(std::string_view json, std::string_view origin);

  /// Added tokens in the text become their ids. Text that is not UTF-8 is bad input.
  [[nodiscard]] std::vector<std::int32_t> encode(std::string_view text) const;

  /// The same, but added tokens stay text.
  [[nodiscard]] std::vector<std::int32_t> encode_literal(std::string_view text) const;

  /// Bytes that make no character become U+FFFD.
  [[nodiscard]] std::string decode(std::span<const std::int32_t> ids) const;

  /// What a token stands for, which may be part of a character. Empty for an id without a token.
  [[nodiscard]] std::string_view bytes_of(std::int32_t id) const;

  /// The token that stands for exactly this text, such as "<|im_end|>".
  [[nodiscard]] std::optional<std::int32_t> find(std::string_view text) const;

  /// The text of each added token.
  [[nodiscard]] std::vector<std::string> added_tokens() const;

  /// One more than the highest id.
  [[nodiscard]] int token_count() const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

/// Turns ids into text as they arrive, in whole characters. The pieces add up to Tokenizer::decode.
class TextStream {
 public:
  explicit TextStream(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  /// The characters that this token completes, which may be none.
  [[nodiscard]] std::string push(std::int32_t id);

  /// U+FFFD if a character was left unfinished. The stream can then start again.
  [[nodiscard]] std::string finish();

 private:
  Tokenizer tokenizer_;
  std::string unfinished_;
};

}  // namespace deltatune
