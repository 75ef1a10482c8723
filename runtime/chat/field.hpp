#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "deltatune/error.hpp"
#include "runtime/support/json.hpp"

namespace deltatune::chat {

/// Null if `value` is no object, lacks the key, or has null there, as OpenAI's clients write for what is
/// absent.
const Json* member(const Json& value, std::string_view key);

/// A value in a client's JSON that may be absent, and its place, such as messages[2].role. Errors are bad
/// input, and begin with that place.
struct Field {
  explicit operator bool() const { return value != nullptr; }
  [[nodiscard]] bool is(const char* text) const { return value != nullptr && *value == text; }

  [[nodiscard]] Field at(std::string_view key) const;

  [[nodiscard]] std::string string() const;
  [[nodiscard]] bool boolean() const;

  /// The objects of an array. None if it is absent.
  [[nodiscard]] std::vector<Field> objects(std::string_view example) const;

  /// An object's members, apart from the `known` ones and labels such as `id`, which no prompt shows.
  [[nodiscard]] std::vector<Field> others(std::initializer_list<std::string_view> known) const;

  /// Whether there is a string at any depth that is not empty, a label, or one of the `copies`.
  [[nodiscard]] bool holds_text(std::initializer_list<std::string_view> copies = {}) const;

  [[nodiscard]] Error refusal(std::string_view advice) const;

  const Json* value = nullptr;
  std::string path;
};

}  // namespace deltatune::chat
