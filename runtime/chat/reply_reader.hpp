#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "deltatune/conversation.hpp"
#include "runtime/chat/messages.hpp"
#include "runtime/chat/stop_strings.hpp"
#include "runtime/text/tokenizer.hpp"

namespace deltatune::chat {

/// Sorts generated tokens into reasoning, content and calls. The first two only ever grow, so they can be
/// streamed. Only a control token is a tag: the same letters from other tokens are text.
class ReplyReader {
 public:
  ReplyReader(Tokenizer tokenizer, bool thinking, Json tools, std::vector<std::string> stop_strings);

  /// `text` is the characters that the token completes.
  void push(Token token, std::string_view text);

  /// Lets go of what was held back. A call that is left open becomes content.
  void finish();

  [[nodiscard]] bool met_stop_string() const { return stops_.found(); }
  [[nodiscard]] ReplyPart current_part() const { return part_; }
  [[nodiscard]] const std::string& text_of(ReplyPart part) const {
    return part == ReplyPart::reasoning ? reasoning_.text : content_.text;
  }
  [[nodiscard]] const std::vector<Call>& calls() const { return calls_; }

 private:
  struct Piece {
    std::string text;
    bool is_tag = false;
  };

  /// White space waits until something follows it.
  struct StrippedText {
    void add(std::string_view more);

    std::string text, spaces;
  };

  void release(std::size_t end);
  void sort(const Piece& piece);
  void close_call(std::string_view closing);

  Tokenizer tokenizer_;
  Json tools_;
  StopStrings stops_;
  std::deque<Piece> held_;    ///< What may yet be part of a stop string.
  std::size_t released_ = 0;  ///< The bytes before it.

  ReplyPart part_;
  StrippedText reasoning_, content_;
  std::optional<std::string> open_call_;
  std::vector<Call> calls_;
};

}  // namespace deltatune::chat
