#include "runtime/chat/tool_call.hpp"

#include <optional>

#include "runtime/chat/argument.hpp"
#include "runtime/chat/field.hpp"
#include "runtime/chat/json_text.hpp"
#include "runtime/chat/piece.hpp"
#include "runtime/chat/python_text.hpp"

namespace deltatune::chat {
namespace {

constexpr std::string_view function_start = "<function=", function_end = "</function>";
constexpr std::string_view parameter_start = "<parameter=", parameter_end = "</parameter>";

const Json& parameters_of(const Json& tools, const std::string& name) {
  static const Json unknown;
  for (const Json& tool : tools) {
    const Field function = tool.contains("function") ? Field{&tool}.at("function") : Field{&tool};
    for (const char* key : {"parameters", "input_schema"}) {
      if (function.at("name").is(name.c_str()) && function.at(key)) return *function.at(key).value;
    }
  }
  return unknown;
}

/// Removes `start`, a name and ">", and gives the name.
std::optional<std::string> take_opening(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return {};
  const std::size_t end = text.find_first_of("<>\n", start.size());
  if (end == std::string_view::npos || end == start.size() || text[end] != '>') return {};
  std::string name(text.substr(start.size(), end - start.size()));
  text.remove_prefix(end + 1);
  return name;
}

/// The format's tags have lines of their own, unless the model leaves out all line ends. Within a line, as
/// in a program's string, they are text.
bool has_as_markup(std::string_view value, std::string_view tag) {
  for (std::size_t at = value.find(tag); at != std::string_view::npos; at = value.find(tag, at + 1)) {
    if (!value.starts_with('\n') || value[value.find_last_not_of(" \t", at - 1)] == '\n') return true;
    const std::size_t end = value.find_first_of(">\n", at);
    if (end != std::string_view::npos && value.substr(end).starts_with(">\n")) return true;
  }
  return false;
}

/// Which shows that a closing tag was dropped or doubled. XML may close elements of these names, though.
bool holds_markup(std::string_view value) {
  const auto is_stray = [&](std::string_view closing, std::string_view element) {
    return value.find(element) == std::string_view::npos && has_as_markup(value, closing);
  };
  return has_as_markup(value, parameter_start) || has_as_markup(value, function_start) ||
         has_as_markup(value, call_start) || has_as_markup(value, call_end) ||
         is_stray(parameter_end, "<parameter") || is_stray(function_end, "<function");
}

/// Nothing is escaped, so a value ends only at a closing tag after which the call can go on.
std::optional<std::string_view> take_value(std::string_view& text) {
  for (std::size_t end = text.find(parameter_end); end != std::string_view::npos;
       end = text.find(parameter_end, end + 1)) {
    const std::string_view rest = lstrip(text.substr(end + parameter_end.size()));
    const std::string_view next =
        rest.starts_with(function_end) ? lstrip(rest.substr(function_end.size())) : rest;
    if (!rest.starts_with(parameter_start) && !next.empty() && !next.starts_with(function_start)) continue;
    std::string_view value = text.substr(0, end);
    if (holds_markup(value)) return {};
    if (value.starts_with('\n')) value.remove_prefix(1);
    if (value.ends_with('\n')) value.remove_suffix(1);
    text = rest;
    return value;
  }
  return {};
}

std::optional<Call> take_call(std::string_view& text, const Json& tools) {
  const auto name = take_opening(text, function_start);
  if (!name) return {};
  Call call{*name, Json::object()};
  for (text = lstrip(text); text.starts_with(parameter_start);) {
    const auto parameter = take_opening(text, parameter_start);
    const auto value = parameter ? take_value(text) : std::nullopt;
    if (!value || call.arguments.contains(*parameter)) return {};
    call.arguments[*parameter] = read_argument(*parameter, *value, parameters_of(tools, *name));
  }
  if (text.starts_with(function_end)) text = lstrip(text.substr(function_end.size()));
  return call;
}

/// How many bytes at the end may be the start of a value's closing line.
std::size_t doubtful_tail(std::string_view value) {
  const std::size_t tag = value.rfind('<');
  const std::size_t end =
      tag != std::string_view::npos && parameter_end.starts_with(value.substr(tag)) ? tag : value.size();
  return value.size() - end + (value.substr(0, end).ends_with('\n') ? 1 : 0);
}

std::string escaped(std::string_view text) {
  const std::string quoted = Json(text).dump();
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

bool may_begin_call(std::string_view text) {
  return function_start.starts_with(lstrip(text).substr(0, function_start.size()));
}

bool ends_function(std::string_view text) { return rstrip(text).ends_with(function_end); }

std::vector<Call> parse_tool_calls(std::string_view text, const Json& tools) {
  std::vector<Call> calls;
  for (text = strip(text); !text.empty();) {
    std::optional<Call> call = take_call(text, tools);
    if (!call) return {};
    calls.push_back(std::move(*call));
  }
  return calls;
}

std::optional<CallDelta> PartialCall::advance(std::string_view block, const Json& tools) {
  CallDelta delta;
  if (name_.empty()) {
    std::string_view rest = lstrip(block);
    delta.name = name_ = take_opening(rest, function_start).value_or("");
    if (name_.empty()) return {};
    position_ = block.size() - rest.size();
  }
  const std::size_t given = json_.size();
  const Json& parameters = parameters_of(tools, name_);
  while ((parameter_ || open_parameter(block)) && read_value(block, parameters)) parameter_.reset();
  delta.arguments = json_.substr(given);
  if (delta.name.empty() && delta.arguments.empty()) return {};
  return delta;
}

CallDelta PartialCall::rest_of(const Call& call) const {
  const std::string whole = exact_json(call.arguments);
  if (name_ != call.name || !whole.starts_with(json_)) return {call.name, whole, true};
  return {"", whole.substr(json_.size()), true};
}

bool PartialCall::open_parameter(std::string_view block) {
  std::string_view rest = lstrip(block.substr(position_));
  parameter_ = take_opening(rest, parameter_start);
  if (!parameter_) return false;
  json_ += (json_.empty() ? "{" : ",") + Json(*parameter_).dump() + ':';
  position_ = block.size() - rest.size();
  return true;
}

/// True once the next parameter shows that the value has ended. After any other closing tag, it waits.
bool PartialCall::read_value(std::string_view block, const Json& parameters) {
  const std::string_view rest = block.substr(position_);
  const std::size_t end = rest.find(parameter_end);
  const bool has_ended = end != std::string_view::npos &&
                         lstrip(rest.substr(end + parameter_end.size())).starts_with(parameter_start);
  std::string_view value = rest.substr(0, end);
  if (!in_string_ && value.starts_with('\n')) value.remove_prefix(1);
  value.remove_suffix(end == std::string_view::npos ? doubtful_tail(value) : value.ends_with('\n') ? 1 : 0);

  const std::string& name = parameter_.value();
  if (!in_string_ && has_ended) {
    json_ += exact_json(read_argument(name, value, parameters));
  } else if (in_string_ || (!value.empty() && stays_a_string(name, value, parameters))) {
    json_.append(in_string_ ? "" : "\"").append(escaped(value)).append(has_ended ? "\"" : "");
    in_string_ = !has_ended;
    if (in_string_) position_ = value.data() + value.size() - block.data();
  }
  if (has_ended) position_ += end + parameter_end.size();
  return has_ended;
}

}  // namespace deltatune::chat
