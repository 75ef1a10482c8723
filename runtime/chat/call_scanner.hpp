#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runtime/chat/messages.hpp"
#include "runtime/chat/piece.hpp"
#include "runtime/chat/quoting.hpp"
#include "runtime/chat/tool_call.hpp"

namespace deltatune::chat {

/// Takes the tool calls out of a reply's content. One that is quoted or malformed stays text, and so do all
/// if there are no tools.
class CallScanner {
 public:
  /// `before` is the content that the reply goes on from.
  explicit CallScanner(Json tools, std::string_view before = "");

  /// Gives the text that is now known to be no call.
  std::string push(const Piece& piece);

  /// Gives the rest. `is_whole` says that the model ended the reply itself.
  std::string finish(bool is_whole);

  [[nodiscard]] const Json& tools() const { return tools_; }
  [[nodiscard]] const std::vector<Call>& calls() const { return calls_; }

  /// What is new of the calls. One that turns out to be malformed is never completed.
  std::vector<CallDelta> take_deltas() { return std::exchange(deltas_, {}); }

 private:
  std::string push_outside(const Piece& piece);
  bool accept_block();
  std::string reject_block();

  Json tools_;
  Quoting quoting_;
  bool in_block_ = false;
  std::string block_;  ///< What has followed its <tool_call>.
  int nested_ = 0;     ///< Calls that are open within its arguments.
  std::vector<Call> calls_;
  PartialCall partial_;
  std::vector<CallDelta> deltas_;
};

}  // namespace deltatune::chat
