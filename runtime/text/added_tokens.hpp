#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "runtime/text/definition.hpp"

namespace deltatune::text {

/// Tokens that are found in the text as they stand, before it is cut into words.
class AddedTokens {
 public:
  explicit AddedTokens(std::vector<Token> tokens);

  /// The longest that `text` begins with, or null.
  [[nodiscard]] const Token* match(std::string_view text) const;

  /// From left to right, appends each added token's id and leaves the text between them to `encode_rest`.
  void encode(std::string_view text, std::vector<std::int32_t>& ids,
              const std::function<void(std::string_view)>& encode_rest) const;

 private:
  std::vector<Token> sorted_;
};

}  // namespace deltatune::text
