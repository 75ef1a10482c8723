#include "runtime/chat/reply_reader.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/chat/python_text.hpp"
#include "runtime/chat/tool_call.hpp"

namespace deltatune::chat {

ReplyReader::ReplyReader(Tokenizer tokenizer, bool thinking, Json tools,
                         std::vector<std::string> stop_strings, const Answer& begun, bool stop_in_reasoning)
    : tokenizer_(std::move(tokenizer)),
      stops_(std::move(stop_strings)),
      seeks_stops_(stop_in_reasoning || !begun.content.empty()),
      part_(thinking && begun.content.empty() ? ReplyPart::reasoning : ReplyPart::content),
      at_start_(begun.reasoning.empty() && begun.content.empty()),
      reasoning_{.has_begun = !begun.reasoning.empty()},
      content_{.has_begun = !begun.content.empty()},
      scanner_(std::move(tools), begun.content) {
  reasoning_quotes_.push(begun.reasoning);
}

void ReplyReader::push(Token token, std::string_view text) {
  const std::string_view bytes = tokenizer_.bytes_of(token);
  const bool opens_reasoning = at_start_ && bytes == think_start;
  seeks_stops_ |= part_ == ReplyPart::content && !opens_reasoning && !lstrip(text).empty();
  if (seeks_stops_) stops_.push(text);
  if (std::ranges::find(tags, bytes) != tags.end() && text.ends_with(bytes)) {
    text.remove_suffix(bytes.size());  // What is left stands for a character that the tag cut short.
    held_.push_back({std::string(text)});
    held_.push_back({std::string(bytes), true});
  } else {
    held_.push_back({std::string(text)});
  }
  if (seeks_stops_) return release(stops_.cleared());
  for (; !held_.empty(); held_.pop_front()) read(held_.front());
}

void ReplyReader::finish(bool is_whole) {
  is_whole &= !stops_.found();
  if (!stops_.found()) release(std::numeric_limits<std::size_t>::max());
  // A reply that was cut short might have gone on to think again, or to answer.
  if ((is_whole || part_ == ReplyPart::reasoning) && draft_has_calls(is_whole, !is_whole)) {
    for (const Piece& piece : std::exchange(draft_, {})) content_.add(scanner_.push(piece));
    draft_text_.clear();
  }
  draft_to_reasoning();
  content_.add(scanner_.finish(is_whole));
}

void ReplyReader::release(std::size_t end) {
  for (; !held_.empty() && held_.front().text.size() <= end - released_; held_.pop_front()) {
    read(held_.front());
    released_ += held_.front().text.size();
  }
  if (held_.empty() || held_.front().is_tag) return;  // A tag goes whole or not at all.
  std::string& straddling = held_.front().text;
  read({straddling.substr(0, end - released_)});
  straddling.erase(0, end - released_);
  released_ = end;
}

void ReplyReader::read(const Piece& piece) {
  const bool is_blank = lstrip(piece.text).empty();
  if (!is_blank && std::exchange(at_start_, false) && piece.is(think_start)) {
    part_ = ReplyPart::reasoning;
  } else if (part_ == ReplyPart::reasoning) {
    read_reasoning(piece);
  } else {
    if (!is_blank) draft_to_reasoning();
    content_.add(scanner_.push(piece));
  }
}

void ReplyReader::read_reasoning(const Piece& piece) {
  if (piece.is(think_end)) {
    part_ = ReplyPart::content;
    if (!draft_has_calls(true, true)) draft_to_reasoning();
  } else if (!draft_.empty() ||
             (piece.is(call_start) && !scanner_.tools().empty() && !reasoning_quotes_.is_open())) {
    draft_.push_back(piece);
    draft_text_ += piece.text;
    if (!may_begin_call(std::string_view(draft_text_).substr(call_start.size()))) draft_to_reasoning();
  } else {
    add_reasoning(piece.text);
  }
}

void ReplyReader::add_reasoning(std::string_view text) {
  reasoning_quotes_.push(text);
  reasoning_.add(text);
}

bool ReplyReader::draft_has_calls(bool is_whole, bool and_nothing_else) const {
  if (draft_.empty()) return false;
  CallScanner scanner(scanner_.tools());
  std::string text;
  for (const Piece& piece : draft_) text += scanner.push(piece);
  text += scanner.finish(is_whole);
  return !scanner.calls().empty() && (!and_nothing_else || lstrip(text).empty());
}

void ReplyReader::draft_to_reasoning() {
  draft_.clear();
  add_reasoning(std::exchange(draft_text_, {}));
}

void ReplyReader::TrimmedText::add(std::string_view more) {
  const std::string_view solid = rstrip(more);
  if (!solid.empty()) {
    text.append(std::exchange(spaces, {})).append(solid);
    if (!std::exchange(has_begun, true))
      text.erase(0, text.rfind('\n', text.size() - lstrip(text).size()) + 1);
  }
  spaces += more.substr(solid.size());
}

}  // namespace deltatune::chat
