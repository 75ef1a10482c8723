#include "runtime/chat/call_scanner.hpp"

#include <utility>

namespace deltatune::chat {

CallScanner::CallScanner(Json tools, std::string_view before) : tools_(std::move(tools)) {
  quoting_.push(before);
}

std::string CallScanner::push(const Piece& piece) {
  if (!in_block_) return push_outside(piece);
  if (nested_ == 0) {
    if (piece.is(call_end) && accept_block()) return "";
    if (piece.is(call_start) && ends_function(block_) && accept_block()) return push_outside(piece);
  }
  const bool is_structure = block_.ends_with('\n') || block_.ends_with('>');
  block_ += piece.text;
  if (!may_begin_call(block_)) {
    block_.resize(block_.size() - piece.text.size());
    const std::string mention = reject_block();
    return mention + push_outside(piece);
  }
  // A call within an argument is an example, and must not be run when the outer one is given up.
  if (is_structure && piece.is(call_start)) ++nested_;
  if (is_structure && piece.is(call_end) && nested_-- == 0) return reject_block();
  if (auto delta = partial_.advance(block_, tools_)) deltas_.push_back(std::move(*delta));
  return "";
}

std::string CallScanner::finish(bool is_whole) {
  if (!in_block_ || (is_whole && ends_function(block_) && accept_block())) return "";
  return reject_block();
}

std::string CallScanner::push_outside(const Piece& piece) {
  in_block_ = piece.is(call_start) && !tools_.empty() && !quoting_.is_open();
  if (in_block_) return "";
  quoting_.push(piece.text);
  return piece.text;
}

bool CallScanner::accept_block() {
  const std::vector<Call> calls = parse_tool_calls(block_, tools_);
  if (calls.empty()) return false;
  for (const Call& call : calls) deltas_.push_back(std::exchange(partial_, {}).rest_of(call));
  calls_.insert(calls_.end(), calls.begin(), calls.end());
  in_block_ = false;
  block_.clear();
  return true;
}

std::string CallScanner::reject_block() {
  in_block_ = false;
  nested_ = 0;
  partial_ = {};
  std::string text = std::string(call_start) + std::exchange(block_, {});
  quoting_.push(text);
  return text;
}

}  // namespace deltatune::chat
