#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "deltatune/sampling.hpp"
#include "runtime/chat/piece.hpp"
#include "runtime/text/tokenizer.hpp"

namespace deltatune::chat {

/// The text of a prompt, which knows the format's own tags from any that a message spells.
class Transcript {
 public:
  /// Tags within it will be control tokens.
  Transcript& markup(std::string_view text);

  /// It will stay text.
  Transcript& literal(std::string_view text);

  [[nodiscard]] std::string text() const;

  /// A tag that the tokenizer lacks is text like any other.
  [[nodiscard]] std::vector<Token> encode(const Tokenizer& tokenizer) const;

 private:
  std::vector<Piece> pieces_;
};

}  // namespace deltatune::chat
