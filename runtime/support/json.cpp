#include "runtime/support/json.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "runtime/support/errors.hpp"
#include "runtime/support/json_events.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

/// Builds the document from the parser's events. The library's own builders take quadratic time: they
/// search an ordered object for each new key, and the one that can limit depth rescans arrays.
class DocumentBuilder : public JsonEvents<DocumentBuilder> {
 public:
  DocumentBuilder(std::string_view name, bool exact) : JsonEvents{name}, exact_(exact), open_(1) {}

  Json build(std::string_view text) {
    refuse_lfs_pointer(text, origin);
    if (!Json::sax_parse(text, this)) throw bad_input("{}: not valid JSON", origin);
    return std::move(open_.front().values.front());
  }

  bool number_float(double value, std::string text) {
    if (!exact_) return add(value);
    std::ranges::replace(text, ',', '.');  // The parser has put in the locale's decimal point.
    if (Json(value).dump() == text) return add(value);
    return add(Json::binary(Json::binary_t::container_type(text.begin(), text.end())));
  }

  bool start_array(std::size_t /*size*/) { return descend(); }
  bool end_array() { return add(std::move(ascend().values)); }

  bool start_object(std::size_t /*size*/) { return descend(); }
  bool key(const std::string& name) {
    open_.back().keys.push_back(name);
    return true;
  }
  bool end_object() {
    Container closed = ascend();
    Json::object_t members;
    members.reserve(closed.keys.size());
    std::map<std::string_view, Json*> seen;
    for (std::size_t i = 0; i < closed.keys.size(); ++i) {
      Json*& slot = seen[closed.keys[i]];
      if (slot == nullptr) slot = &members.emplace_back(closed.keys[i], nullptr).second;
      *slot = std::move(closed.values[i]);
    }
    return add(std::move(members));
  }

 private:
  friend JsonEvents;

  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool add(Json value) {
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool descend() {
    limit_depth(open_.size());
    open_.emplace_back();
    return true;
  }

  Container ascend() {
    Container closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }

  bool exact_;
  std::vector<Container> open_;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view origin) {
  return DocumentBuilder(origin, false).build(text);
}

Json parse_json_exactly(std::string_view text, std::string_view origin) {
  // The parser would take it for the end, and drop the rest.
  if (text.find('\0') != std::string_view::npos) throw bad_input("{}: not valid JSON: a zero byte", origin);
  return DocumentBuilder(origin, true).build(text);
}

std::string with_null_for_non_finite(std::string_view text) {
  constexpr std::array<std::string_view, 8> words{"NaN", "-NaN", "Infinity", "-Infinity",
                                                  "nan", "-nan", "inf",      "-inf"};
  std::string json;
  bool in_string = false;
  while (!text.empty()) {
    const auto starts_here = [&](std::string_view word) { return text.starts_with(word); };
    const auto* word = in_string ? words.end() : std::find_if(words.begin(), words.end(), starts_here);
    const std::string_view piece = word != words.end() ? *word : text.substr(0, text[0] == '\\' ? 2 : 1);
    json += word != words.end() ? "null" : piece;
    in_string ^= piece == "\"";
    text.remove_prefix(piece.size());
  }
  return json;
}

Json read_json(const std::filesystem::path& path, std::size_t max_bytes) {
  return parse_json(read_text(path, max_bytes), path.string());
}

}  // namespace deltatune
