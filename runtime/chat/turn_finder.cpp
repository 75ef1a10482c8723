#include "runtime/chat/turn_finder.hpp"

#include <algorithm>

namespace deltatune::chat {
namespace {

void keep_first_and_last(std::vector<int>& lengths, int next) {
  if (lengths.size() == 2) lengths.pop_back();
  lengths.push_back(next);
}

}  // namespace

TurnFinder::TurnFinder(const Tokenizer& tokenizer)
    : turn_start_(tokenizer.find("<|im_start|>")),
      tool_call_(tokenizer.find("<tool_call>")),
      reply_(tokenizer.encode("<|im_start|>assistant\n")),
      user_(tokenizer.encode("<|im_start|>user\n")),
      tool_result_(tokenizer.encode("<|im_start|>user\n<tool_response>")) {}

TurnBoundaries TurnFinder::find(std::span<const Token> prompt) const {
  TurnBoundaries found;
  for (int i = 0; i < std::ssize(prompt); ++i) {
    if (prompt[i] != turn_start_) continue;
    const auto is_here = [&](const std::vector<Token>& header) {
      return std::ranges::mismatch(header, prompt.subspan(i)).in1 == header.end();
    };
    if (is_here(reply_)) {
      keep_first_and_last(found.reply_starts, i + static_cast<int>(reply_.size()));
    } else if (is_here(user_) && !is_here(tool_result_)) {
      keep_first_and_last(found.user_starts, i);
      found.reply_starts.clear();
    }
  }
  return found;
}

}  // namespace deltatune::chat
