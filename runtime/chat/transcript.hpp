#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "deltatune/sampling.hpp"
#include "runtime/text/tokenizer.hpp"

namespace deltatune::chat {

/// The text of a prompt, which knows the format's own tags from any that a message spells.
class Transcript {
 public:
  /// Tags within it will be control tokens.
  Transcript& markup(std::string_view text);

  /// It will stay text.
  Transcript& literal(std::string_view text);

  /// Notes this place, which must be one that no token spans.
  void mark() { pieces_.push_back({.kind = Kind::mark}); }

  [[nodiscard]] std::string text() const;

  struct Encoded {
    std::vector<Token> tokens;
    std::vector<int> marks;  ///< The number of tokens before each.
  };

  /// A tag that the tokenizer lacks is text like any other.
  [[nodiscard]] Encoded encode(const Tokenizer& tokenizer) const;

 private:
  enum class Kind { text, tag, mark };

  struct Piece {
    Kind kind;
    std::string text;
  };

  std::vector<Piece> pieces_;
};

}  // namespace deltatune::chat
