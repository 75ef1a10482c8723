#include "runtime/chat/quoting.hpp"

#include <algorithm>
#include <array>

#include "runtime/chat/python_text.hpp"

namespace deltatune::chat {
namespace {

constexpr std::size_t shortest_fence = 3;

std::string_view first_run(std::string_view text) {
  return text.empty() ? text : text.substr(0, text.find_first_not_of(text.front()));
}

/// Empty unless the line opens a code block.
std::string_view opening_fence(std::string_view line) {
  line = lstrip(line);
  const std::string_view run = first_run(line);
  const bool is_span = line.find('`', run.size()) != std::string_view::npos;
  return run.size() >= shortest_fence && (run[0] == '~' || (run[0] == '`' && !is_span)) ? run : "";
}

bool closes_fence(std::string_view line, std::string_view fence) {
  line = strip(line);
  return line.starts_with(fence) && first_run(line) == line;
}

/// A span ends at as many backticks as began it.
std::size_t span_after(std::string_view line, std::size_t span) {
  for (std::size_t at = 0; (at = line.find('`', at)) != std::string_view::npos;) {
    const std::size_t count = first_run(line.substr(at)).size();
    if (span == 0 || span == count) span = count - span;
    at += count;
  }
  return span;
}

bool ends_in_opening_mark(std::string_view line) {
  return std::ranges::any_of(std::to_array<std::string_view>({"\"", "'", "“", "‘", "«", "「"}),
                             [&](auto mark) {
                               if (!line.ends_with(mark)) return false;
                               const std::string_view before = line.substr(0, line.size() - mark.size());
                               return mark.size() > 1 || before.empty() ||
                                      std::string_view(" (:").find(before.back()) != std::string_view::npos;
                             });
}

}  // namespace

void Quoting::push(std::string_view text) {
  for (const char letter : text) {
    if (letter == '\n') {
      end_line();
    } else {
      line_ += letter;
    }
  }
}

void Quoting::end_line() {
  if (!fence_.empty()) {
    if (closes_fence(line_, fence_)) fence_.clear();
  } else if (span_ < shortest_fence && (strip(line_).empty() || !opening_fence(line_).empty())) {
    fence_ = opening_fence(line_);
    span_ = 0;  // A stray backtick counts only to the end of its paragraph.
  } else {
    span_ = span_after(line_, span_);  // A fence that begins within a line is a long span.
  }
  line_.clear();
}

bool Quoting::is_open() const {
  if (!fence_.empty()) return !closes_fence(line_, fence_);
  const bool is_indented = lstrip(line_).empty() && (line_.size() >= 4 || line_.starts_with('\t'));
  return span_after(line_, span_) > 0 || is_indented || lstrip(line_).starts_with('>') ||
         ends_in_opening_mark(line_);
}

}  // namespace deltatune::chat
