#include "runtime/chat/field.hpp"

#include <algorithm>
#include <array>

#include "runtime/chat/json_text.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::chat {
namespace {

constexpr auto label_keys = std::to_array<std::string_view>(
    {"cache_control", "created_at", "finish_reason", "format", "id", "index", "metadata", "model", "phase",
     "signature", "status", "timestamp", "type"});

bool is_among(const auto& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace

const Json* member(const Json& value, std::string_view key) {
  const auto found = value.find(std::string(key));
  return found == value.end() || found->is_null() ? nullptr : &*found;
}

Field Field::at(std::string_view key) const {
  return {value == nullptr ? nullptr : member(*value, key),
          path + (path.empty() ? "" : ".") + excerpt(key, 40)};
}

std::string Field::string() const {
  if (value == nullptr || !value->is_string()) throw refusal("give a string");
  return *value;
}

bool Field::boolean() const {
  if (value == nullptr || !value->is_boolean()) throw refusal("give true or false");
  return *value;
}

std::vector<Field> Field::objects(std::string_view example) const {
  if (value == nullptr) return {};
  if (!value->is_array()) throw refusal(fmt::format("give an array such as [{}]", example));
  std::vector<Field> entries;
  for (const Json& entry : *value) {
    entries.push_back({&entry, fmt::format("{}[{}]", path, entries.size())});
    if (!entry.is_object()) throw entries.back().refusal(fmt::format("give an object such as {}", example));
  }
  return entries;
}

std::vector<Field> Field::others(std::initializer_list<std::string_view> known) const {
  std::vector<Field> members;
  if (value == nullptr || !value->is_object()) return members;
  for (const auto& [key, entry] : value->get_ref<const Json::object_t&>()) {
    if (!entry.is_null() && !is_among(known, key) && !is_among(label_keys, key))
      members.push_back({&entry, Field{nullptr, path}.at(key).path});
  }
  return members;
}

bool Field::holds_text(std::initializer_list<std::string_view> copies) const {
  if (value->is_string()) return !is("") && !is_among(copies, value->get_ref<const std::string&>());
  if (value->is_array())
    return std::any_of(value->begin(), value->end(),
                       [&](const Json& entry) { return Field{&entry}.holds_text(copies); });
  return std::ranges::any_of(others({}), [&](const Field& entry) { return entry.holds_text(copies); });
}

Error Field::refusal(std::string_view advice) const {
  return bad_input("{} is {}; {}", path, value == nullptr ? "missing" : excerpt(exact_json(*value), 60),
                   advice);
}

}  // namespace deltatune::chat
