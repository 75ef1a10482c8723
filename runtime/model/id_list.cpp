#include "runtime/model/id_list.hpp"

#include <algorithm>
#include <charconv>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr std::string_view blanks = " \t\r\n";
constexpr std::string_view separators = " \t\r\n,;";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string_view unwrapped(std::string_view text, char open, char close) {
  const bool wrapped = text.size() >= 2 && text.front() == open && text.back() == close;
  return wrapped ? trimmed(text.substr(1, text.size() - 2)) : text;
}

/// Spreadsheets pad the ends of rows with commas, so only what precedes an id on its own line counts.
bool hides_empty_entry(std::string_view gap, bool first_id) {
  const std::size_t line_end = gap.find_last_of("\r\n");
  if (line_end != std::string_view::npos) gap.remove_prefix(line_end);
  const auto commas = std::count(gap.begin(), gap.end(), ',') + std::count(gap.begin(), gap.end(), ';');
  return commas > (first_id ? 0 : 1);
}

}  // namespace

std::vector<std::int32_t> parse_ids(std::string_view text, std::string_view origin) {
  // Tokenizers print a batch of one as [[1, 2, 3]].
  std::string_view rest = unwrapped(unwrapped(trimmed(text), '[', ']'), '[', ']');
  std::vector<std::int32_t> ids;
  for (std::size_t gap = 0; (gap = rest.find_first_not_of(separators)) != std::string_view::npos;) {
    const std::string_view word = rest.substr(gap, rest.find_first_of(separators, gap) - gap);
    const auto refusal = [&](std::string_view reason) {
      return bad_input("{}: entry {} on line {}, '{}', {}", origin, ids.size() + 1,
                       1 + std::count(text.data(), word.data(), '\n'), excerpt(word, 40), reason);
    };
    if (hides_empty_entry(rest.substr(0, gap), ids.empty())) {
      throw refusal("follows an empty entry; add the missing id or remove a separator");
    }
    const std::string_view digits = unwrapped(word, '"', '"');
    std::int32_t id = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), id);
    if (error == std::errc::invalid_argument || end != digits.data() + digits.size()) {
      throw refusal(
          "is not a token id; give whole numbers separated by commas, spaces or lines, or a JSON array");
    }
    if (error != std::errc() || id < 0) throw refusal("is out of range for a token id");
    ids.push_back(id);
    rest.remove_prefix(gap + word.size());
  }
  if (ids.empty()) throw bad_input("{}: the prompt is empty; give at least one token id", origin);
  return ids;
}

}  // namespace deltatune
