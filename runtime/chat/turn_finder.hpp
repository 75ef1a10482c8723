#pragma once

#include <optional>
#include <span>
#include <vector>

#include "deltatune/sampling.hpp"
#include "runtime/text/tokenizer.hpp"

namespace deltatune::chat {

/// Lengths of a prompt at which a later one is likely to branch off.
struct TurnBoundaries {
  /// The first and the latest since the user's last message, as templates drop old reasoning and respell
  /// calls.
  std::vector<int> reply_starts;

  /// The first follows the system message and tools, which other chats share. The last may be edited.
  std::vector<int> user_starts;
};

/// Finds ChatML's turns in token ids, whoever rendered them.
class TurnFinder {
 public:
  /// Finds none.
  TurnFinder() = default;
  explicit TurnFinder(const Tokenizer& tokenizer);

  [[nodiscard]] TurnBoundaries find(std::span<const Token> prompt) const;
  [[nodiscard]] bool starts_tool_call(Token token) const { return token == tool_call_; }

 private:
  std::optional<Token> turn_start_, tool_call_;
  std::vector<Token> reply_, user_, tool_result_;
};

}  // namespace deltatune::chat
