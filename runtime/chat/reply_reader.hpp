#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "deltatune/conversation.hpp"
#include "runtime/chat/call_scanner.hpp"
#include "runtime/chat/prompt.hpp"
#include "runtime/chat/stop_strings.hpp"

namespace deltatune::chat {

/// Sorts generated tokens into reasoning, content and calls. The first two only ever grow, so they can be
/// streamed. Only a control token is a tag: the same letters from other tokens are text.
class ReplyReader {
 public:
  /// The reply goes on from `begun`, which is no part of what is read.
  ReplyReader(Tokenizer tokenizer, bool thinking, Json tools, std::vector<std::string> stop_strings,
              const Answer& begun = {}, bool stop_in_reasoning = true);

  /// `text` is the characters that the token completes.
  void push(Token token, std::string_view text);

  /// Lets go of what was held back. `is_whole` says that the model ended the reply itself.
  void finish(bool is_whole);

  [[nodiscard]] bool met_stop_string() const { return stops_.found(); }
  [[nodiscard]] std::string stop_string() const { return stops_.match(); }
  [[nodiscard]] ReplyPart current_part() const { return part_; }
  [[nodiscard]] const std::string& text_of(ReplyPart part) const {
    return part == ReplyPart::reasoning ? reasoning_.text : content_.text;
  }
  [[nodiscard]] const std::vector<Call>& calls() const { return scanner_.calls(); }
  std::vector<CallDelta> take_call_deltas() { return scanner_.take_deltas(); }

 private:
  /// Leaves out blank lines at the start. Other white space waits until something follows it.
  struct TrimmedText {
    void add(std::string_view more);

    bool has_begun = false;
    std::string text, spaces;
  };

  void release(std::size_t end);
  void read(const Piece& piece);
  void read_reasoning(const Piece& piece);
  void add_reasoning(std::string_view text);

  [[nodiscard]] bool draft_has_calls(bool is_whole, bool and_nothing_else) const;
  void draft_to_reasoning();

  Tokenizer tokenizer_;
  StopStrings stops_;
  bool seeks_stops_;          ///< If not from the start, then from the first word of the answer.
  std::deque<Piece> held_;    ///< What may yet be part of a stop string.
  std::size_t released_ = 0;  ///< The bytes before it.

  ReplyPart part_;
  bool at_start_;  ///< Some templates leave it to the model to open its reasoning.
  TrimmedText reasoning_, content_;
  Quoting reasoning_quotes_;
  CallScanner scanner_;

  /// The reasoning from its first call on. Only what follows tells whether the model made that call, or was
  /// thinking of it.
  std::vector<Piece> draft_;
  std::string draft_text_;
};

}  // namespace deltatune::chat
