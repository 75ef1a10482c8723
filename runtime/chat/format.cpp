#include "runtime/chat/format.hpp"

#include <span>

#include "runtime/chat/python_text.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::chat {
namespace {

constexpr std::string_view tools_opening =
    "# Tools\n\nYou have access to the following functions:\n\n<tools>";
constexpr std::string_view tools_closing = R"(
</tools>

If you choose to call a function ONLY reply in the following format with NO suffix:

<tool_call>
<function=example_function_name>
<parameter=example_parameter_1>
value_1
</parameter>
<parameter=example_parameter_2>
This is the value for the second parameter
that can span
multiple lines
</parameter>
</function>
</tool_call>

<IMPORTANT>
Reminder:
- Function calls MUST follow the specified format: an inner <function=...></function> block must be nested within <tool_call></tool_call> XML tags
- Required parameters MUST be specified
- You may provide optional reasoning for your function call in natural language BEFORE the function call, but NOT after
- If there is no function call available, answer the question like normal with your current knowledge and do not tell the user about function calls
</IMPORTANT>)";

/// Some clients send a tool's result as a user's message.
bool is_query(const Message& message) {
  const std::string_view content = strip(message.content);
  return message.role == Role::user &&
         !(content.starts_with("<tool_response>") && content.ends_with("</tool_response>"));
}

std::size_t last_query(const Chat& chat) {
  for (std::size_t i = chat.messages.size(); i-- > 0;) {
    if (is_query(chat.messages[i])) return i;
  }
  throw bad_input(R"(there is no user message to reply to; give one with the role "user")");
}

void write_system(Transcript& out, const Chat& chat) {
  const Message& first = chat.messages.front();
  const bool has_system = first.role == Role::system, has_tools = chat.tools && !chat.tools->empty();
  if (!has_system && !has_tools) return;
  const std::string_view content = has_system ? strip(first.content) : "";
  out.markup("<|im_start|>system\n");
  if (has_tools) {
    out.markup(tools_opening);
    for (const Json& tool : *chat.tools) out.markup("\n").literal(python_json(tool));
    out.markup(tools_closing).markup(content.empty() ? "" : "\n\n");
  }
  out.literal(content).markup("<|im_end|>\n");
}

struct Answer {
  std::string_view reasoning, content;
};

/// Without `reasoning_content`, the reasoning may stand in the content as the model wrote it.
Answer answer_of(const Message& message) {
  constexpr std::string_view open = "<think>", close = "</think>";
  std::string_view content = strip(message.content);
  if (message.reasoning) return {strip(*message.reasoning), content};
  if (content.find(close) == std::string_view::npos) return {"", content};

  std::string_view reasoning = content.substr(0, content.find(close));
  if (const std::size_t at = reasoning.rfind(open); at != std::string_view::npos)
    reasoning.remove_prefix(at + open.size());
  content.remove_prefix(content.rfind(close) + close.size());
  while (content.starts_with('\n')) content.remove_prefix(1);
  return {strip(reasoning), content};
}

std::string argument_text(const Json& value, Dialect dialect) {
  if (value.is_string()) return value;
  if (!dialect.json_scalars && value.is_null()) return "None";
  if (!dialect.json_scalars && value.is_boolean()) return value.get<bool>() ? "True" : "False";
  return python_json(value);
}

void write_call(Transcript& out, const Call& call, Dialect dialect) {
  out.markup("<tool_call>\n<function=").literal(call.name).markup(">\n");
  for (const auto& [name, value] : call.arguments.get_ref<const Json::object_t&>()) {
    out.markup("<parameter=").literal(name).markup(">\n");
    out.literal(argument_text(value, dialect)).markup("\n</parameter>\n");
  }
  out.markup("</function>\n</tool_call>");
}

void open_reasoning(Transcript& out) {
  out.mark();
  out.markup("<think>\n");
}

void write_assistant(Transcript& out, const Message& message, bool keeps_reasoning, Dialect dialect) {
  const auto [reasoning, content] = answer_of(message);
  out.markup("<|im_start|>assistant\n");
  if (keeps_reasoning) {
    open_reasoning(out);
    out.literal(reasoning).markup("\n</think>\n\n");
  }
  out.literal(content);
  std::string_view separator = content.empty() ? "" : "\n\n";
  for (const Call& call : message.calls) {
    write_call(out.markup(separator), call, dialect);
    separator = "\n";
  }
  out.markup("<|im_end|>\n");
}

/// Results in a row share one turn of the user's.
void write_tool_result(Transcript& out, std::span<const Message> messages, std::size_t i) {
  if (i > 0 && messages[i - 1].role != Role::tool) out.markup("<|im_start|>user");
  out.markup("\n<tool_response>\n").literal(strip(messages[i].content)).markup("\n</tool_response>");
  if (i + 1 == messages.size() || messages[i + 1].role != Role::tool) out.markup("<|im_end|>\n");
}

}  // namespace

bool thinks(Dialect dialect, Thinking thinking) {
  if (thinking == Thinking::model_default) return dialect.thinks_by_default;
  if (thinking == Thinking::on || thinking == Thinking::off) return thinking == Thinking::on;
  throw bad_input("thinking is {}; give 0 for the model's default, 1 for on or 2 for off",
                  static_cast<int>(thinking));
}

Transcript format_prompt(const Chat& chat, Dialect dialect, Thinking thinking) {
  check_order(chat);
  const std::size_t query = last_query(chat);
  Transcript out;
  write_system(out, chat);
  for (std::size_t i = 0; i < chat.messages.size(); ++i) {
    const Message& message = chat.messages[i];
    if (message.role == Role::user) {
      out.markup("<|im_start|>user\n").literal(strip(message.content)).markup("<|im_end|>\n");
    } else if (message.role == Role::assistant) {
      write_assistant(out, message, i > query, dialect);
    } else if (message.role == Role::tool) {
      write_tool_result(out, chat.messages, i);
    }
  }
  open_reasoning(out.markup("<|im_start|>assistant\n"));
  if (!thinks(dialect, thinking)) out.markup("\n</think>\n\n");
  return out;
}

}  // namespace deltatune::chat
