#include "runtime/chat/json_text.hpp"

#include <fmt/format.h>

#include <vector>

namespace deltatune::chat {
namespace {

std::string exact_scalar(const Json& value) {
  if (!value.is_binary()) return value.dump();
  return {value.get_binary().begin(), value.get_binary().end()};
}

/// Python's integers have any length, but its other numbers are doubles.
std::string python_scalar(const Json& value) {
  std::string text = exact_scalar(value);
  const auto is_whole = [&] { return text.find_first_of(".eE") == std::string::npos; };
  if (!(value.is_binary() || value.is_number()) || is_whole()) return text;
  // fmt finds the same digits and exponent as Python, but leaves out a fraction of zero.
  text = fmt::format("{}", Json::parse(text).get<double>());
  return is_whole() ? text + ".0" : text;
}

struct JsonStyle {
  std::string_view comma, colon;
  std::string (*scalar)(const Json&);

  [[nodiscard]] std::string write(const Json& value) const {
    if (!value.is_structured()) return scalar(value);
    std::vector<std::string> entries;
    for (auto entry = value.begin(); entry != value.end(); ++entry)
      entries.push_back((value.is_object() ? Json(entry.key()).dump().append(colon) : "") + write(*entry));
    const std::string joined = fmt::to_string(fmt::join(entries, comma));
    return value.is_object() ? '{' + joined + '}' : '[' + joined + ']';
  }
};

}  // namespace

std::string exact_json(const Json& value) { return JsonStyle{",", ":", exact_scalar}.write(value); }

std::string python_json(const Json& value) { return JsonStyle{", ", ": ", python_scalar}.write(value); }

}  // namespace deltatune::chat
