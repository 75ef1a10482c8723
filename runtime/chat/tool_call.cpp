#include "runtime/chat/tool_call.hpp"

#include <algorithm>

#include "deltatune/error.hpp"
#include "runtime/chat/python_text.hpp"

namespace deltatune::chat {
namespace {

constexpr std::string_view function_start = "<function=", function_end = "</function>";
constexpr std::string_view parameter_start = "<parameter=", parameter_end = "</parameter>";

/// Null where the path ends early.
const Json& descend(const Json& from, std::initializer_list<std::string_view> path) {
  static const Json nothing;
  const Json* value = &from;
  for (const std::string_view key : path) {
    value = member(*value, key);
    if (value == nullptr) return nothing;
  }
  return *value;
}

const Json& schema_of(const Json& tools, const std::string& function_name, std::string_view parameter) {
  static const Json unknown;
  for (const Json& tool : tools) {
    const Json& function = tool.contains("function") ? descend(tool, {"function"}) : tool;
    if (descend(function, {"name"}) == function_name)
      return descend(function, {"parameters", "properties", parameter});
  }
  return unknown;
}

bool names_type(const Json& schema, const char* type) {
  const Json& types = descend(schema, {"type"});  // A lone string iterates as itself.
  const auto in_choices = [&](const char* key) {
    const Json& choices = descend(schema, {key});
    return std::any_of(choices.begin(), choices.end(),
                       [&](const Json& choice) { return names_type(choice, type); });
  };
  return std::find(types.begin(), types.end(), type) != types.end() || in_choices("anyOf") ||
         in_choices("oneOf");
}

Json value_of(std::string_view text, const Json& schema) {
  const std::string_view word = strip(text);
  const bool may_be_string = names_type(schema, "string");
  if ((word == "None" || word == "null") && (!may_be_string || names_type(schema, "null"))) return nullptr;
  if (may_be_string || word.find('\0') != std::string_view::npos) return text;
  if (word == "True" || word == "False") return word == "True";
  try {
    return parse_json(word, "an argument");
  } catch (const Error&) {
    return text;
  }
}

/// Removes `start`, a name and ">", and gives the name.
std::optional<std::string> take_opening(std::string_view& text, std::string_view start) {
  const std::size_t end = text.find_first_of(">\n");
  if (!text.starts_with(start) || end == std::string_view::npos || end == start.size() || text[end] != '>')
    return {};
  std::string name(text.substr(start.size(), end - start.size()));
  text.remove_prefix(end + 1);
  return name;
}

/// Nothing is escaped, so a value ends only at a closing tag after which the call can go on.
std::optional<std::string_view> take_value(std::string_view& text) {
  for (std::size_t end = text.find(parameter_end); end != std::string_view::npos;
       end = text.find(parameter_end, end + 1)) {
    const std::string_view rest = lstrip(text.substr(end + parameter_end.size()));
    if (rest != function_end && !rest.starts_with(parameter_start)) continue;
    std::string_view value = text.substr(0, end);
    if (value.starts_with('\n')) value.remove_prefix(1);
    if (value.ends_with('\n')) value.remove_suffix(1);
    text = rest;
    return value;
  }
  return {};
}

}  // namespace

std::optional<Call> parse_tool_call(std::string_view text, const Json& tools) {
  text = strip(text);
  const auto name = take_opening(text, function_start);
  if (!name) return {};
  Call call{*name, Json::object()};
  for (text = lstrip(text); text != function_end;) {
    const auto parameter = take_opening(text, parameter_start);
    const auto value = parameter ? take_value(text) : std::nullopt;
    if (!value) return {};
    call.arguments[*parameter] = value_of(*value, schema_of(tools, *name, *parameter));
  }
  return call;
}

}  // namespace deltatune::chat
