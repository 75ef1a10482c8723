#include "tuner/run/batch_file.hpp"

#include <limits>

#include "runtime/support/json.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr std::size_t max_batch_bytes = 256 << 20;
constexpr const char* line_advice =
    R"(give each line an object such as {"ids": [1, 2]} or {"prompt": "text"})";

Json parse_line(std::string_view line, const std::string& origin) try {
  // The parser would take it for the end, and drop the rest of the line.
  if (line.find('\0') != std::string_view::npos) throw bad_input("{}: not valid JSON: a zero byte", origin);
  return parse_json(line, origin);
} catch (const Error& error) {
  constexpr std::string_view parsers_own_count = "line 1, ";
  std::string message = error.what();
  if (const std::size_t at = message.find(parsers_own_count, origin.size()); at != std::string::npos) {
    message.erase(at, parsers_own_count.size());
  }
  throw bad_input("{}; {}", message, line_advice);
}

/// A table that is saved as JSON Lines has null in its empty cells.
const Json* member(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

std::vector<Token> ids_in(const Json& list, const std::string& origin) {
  if (!list.is_array())
    throw bad_input("{}: `ids` is {}; give an array of token ids", origin, excerpt(list.dump(), 40));
  if (list.empty()) throw bad_input("{}: the prompt is empty; give at least one token id", origin);
  std::vector<Token> ids;
  for (const Json& id : list) {
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() > std::numeric_limits<Token>::max()) {
      throw bad_input("{}: entry {} of `ids`, {}, is not a token id; give whole numbers such as 7", origin,
                      ids.size() + 1, excerpt(id.dump(), 40));
    }
    ids.push_back(id.get<Token>());
  }
  return ids;
}

Prompt prompt_in(const Json& line, const std::string& origin) {
  const Json *ids = member(line, "ids"), *text = member(line, "prompt");
  if (ids != nullptr && text != nullptr)
    throw bad_input("{}: it has both `ids` and `prompt`; give one", origin);
  if (ids != nullptr) return {origin, {}, ids_in(*ids, origin)};
  if (text == nullptr) throw bad_input("{}: it has neither `ids` nor `prompt`; {}", origin, line_advice);
  if (!text->is_string())
    throw bad_input("{}: `prompt` is {}; give a string", origin, excerpt(text->dump(), 40));
  Prompt prompt{origin, text->get<std::string>()};
  refuse_empty_text(prompt);
  return prompt;
}

/// Of the first line that has any, since a key such as "temperature" looks as if it worked.
std::string note_on_other_keys(const Json& line, const std::string& origin) {
  std::string keys;
  for (const auto& [key, value] : line.get_ref<const Json::object_t&>()) {
    if (key != "ids" && key != "prompt") keys += (keys.empty() ? "" : ", ") + key;
  }
  return keys.empty()
             ? ""
             : fmt::format("{}: only `ids` and `prompt` are read, and not: {}", origin, excerpt(keys));
}

}  // namespace

std::vector<Prompt> parse_batch(std::string_view text, std::string_view origin, const Warn& warn) {
  refuse_lfs_pointer(text, origin);
  std::vector<Prompt> prompts;
  std::string note;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    const std::string place = fmt::format("{}: line {}", origin, number);
    const Json object = parse_line(line, place);
    prompts.push_back(prompt_in(object, place));
    if (note.empty()) note = note_on_other_keys(object, place);
  }
  if (prompts.empty()) throw bad_input("{} is empty; {}", origin, line_advice);
  if (!note.empty() && warn) warn(note);
  return prompts;
}

std::vector<Prompt> read_batch(const std::string& file, const Warn& warn) {
  return parse_batch(read_text(file, max_batch_bytes), file, warn);
}

}  // namespace deltatune
