#include <algorithm>

#include "runtime/custom/instance.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::custom {

const Value& Config::at(std::string_view knob) const {
  const auto found = std::ranges::find_if(values, [&](const auto& each) { return each.first == knob; });
  if (found == values.end()) throw bad_input("there is no knob {} among {}", knob, describe());
  return found->second;
}

std::int64_t Config::operator[](std::string_view knob) const {
  if (const auto* number = std::get_if<std::int64_t>(&at(knob))) return *number;
  throw bad_input("knob {} is {}, which is no whole number; read it with at()", knob, text_of(at(knob)));
}

std::string Config::describe() const {
  std::string text;
  for (const auto& [name, value] : values)
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, text_of(value));
  return text;
}

}  // namespace deltatune::custom
