#include "runtime/chat/reply_reader.hpp"

#include <limits>
#include <utility>

#include "runtime/chat/python_text.hpp"
#include "runtime/chat/tool_call.hpp"

namespace deltatune::chat {
namespace {

constexpr std::string_view think_end = "</think>", call_start = "<tool_call>", call_end = "</tool_call>";

}  // namespace

ReplyReader::ReplyReader(Tokenizer tokenizer, bool thinking, Json tools,
                         std::vector<std::string> stop_strings)
    : tokenizer_(std::move(tokenizer)),
      tools_(std::move(tools)),
      stops_(std::move(stop_strings)),
      part_(thinking ? ReplyPart::reasoning : ReplyPart::content) {}

void ReplyReader::push(Token token, std::string_view text) {
  stops_.push(text);
  const std::string_view bytes = tokenizer_.bytes_of(token);
  if ((bytes == think_end || bytes == call_start || bytes == call_end) && text.ends_with(bytes)) {
    text.remove_suffix(bytes.size());  // What is left stands for a character that the tag cut short.
    held_.push_back({std::string(text)});
    held_.push_back({std::string(bytes), true});
  } else {
    held_.push_back({std::string(text)});
  }
  release(stops_.cleared());
}

void ReplyReader::finish() {
  if (!stops_.found()) release(std::numeric_limits<std::size_t>::max());
  if (open_call_) close_call("");
}

void ReplyReader::release(std::size_t end) {
  for (; !held_.empty() && held_.front().text.size() <= end - released_; held_.pop_front()) {
    sort(held_.front());
    released_ += held_.front().text.size();
  }
  if (held_.empty() || held_.front().is_tag) return;  // A tag goes whole or not at all.
  std::string& straddling = held_.front().text;
  sort({straddling.substr(0, end - released_)});
  straddling.erase(0, end - released_);
  released_ = end;
}

void ReplyReader::sort(const Piece& piece) {
  const auto is = [&](std::string_view tag) { return piece.is_tag && piece.text == tag; };
  if (part_ == ReplyPart::reasoning && is(think_end)) {
    part_ = ReplyPart::content;
  } else if (part_ == ReplyPart::reasoning) {
    reasoning_.add(piece.text);
  } else if (open_call_ && is(call_end)) {
    close_call(call_end);
  } else if (open_call_) {
    *open_call_ += piece.text;
  } else if (is(call_start)) {
    open_call_.emplace();
  } else {
    content_.add(piece.text);
  }
}

void ReplyReader::close_call(std::string_view closing) {
  const std::string body = *std::exchange(open_call_, std::nullopt);
  if (auto call = closing.empty() ? std::nullopt : parse_tool_call(body, tools_)) {
    calls_.push_back(std::move(*call));
  } else {
    content_.add(std::string(call_start).append(body).append(closing));
  }
}

void ReplyReader::StrippedText::add(std::string_view more) {
  if (text.empty()) more = lstrip(more);
  const std::string_view solid = rstrip(more);
  if (!solid.empty()) text.append(std::exchange(spaces, {})).append(solid);
  spaces += more.substr(solid.size());
}

}  // namespace deltatune::chat
