#include "runtime/chat/prompt.hpp"

#include <algorithm>

#include "runtime/chat/field.hpp"
#include "runtime/chat/json_text.hpp"
#include "runtime/chat/python_text.hpp"
#include "runtime/chat/tool_results.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::chat {
namespace {

using Messages = std::span<const Message* const>;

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

/// Qwen3.8 is told at the start of the system message how hard to think.
std::string_view effort_instructions(const Chat& chat, const Format& format) {
  const Field effort = Field{&chat.variables}.at("reasoning_effort");
  if (!effort || effort.is("xhigh") || (format.unsloth && effort.is("high"))) {
    return "Reasoning effort is set to xhigh. Please think carefully through the task, validate key "
           "assumptions, consider plausible alternatives, and prioritize correctness, consistency, and "
           "clarity in the final answer.";
  }
  if (effort.is("medium")) return "";
  if (effort.is("low")) {
    return "Reasoning effort is set to low. Keep your thinking brief and focused, moving directly to the "
           "conclusion without unnecessary elaboration.";
  }
  throw effort.refusal(R"(give "xhigh", "medium" or "low")");
}

bool preserves_thinking(const Chat& chat, const Format& format) {
  return format.release != Release::qwen35 &&
         chat.variables.value("preserve_thinking", format.release == Release::qwen38);
}

std::string join_system_messages(Messages messages, const Format& format) {
  const bool keeps_empty = format.unsloth && format.release != Release::qwen38;
  std::string text;
  std::string_view separator;
  for (const Message* message : messages) {
    if (strip(message->content).empty() && !keeps_empty) continue;
    text.append(separator).append(strip(message->content));
    separator = "\n";
  }
  return text;
}

/// `messages` are the system messages that the chat begins with.
void write_system(Transcript& out, Messages messages, const Chat& chat, const Format& format, bool thinking) {
  const bool is_qwen38 = format.release == Release::qwen38;
  const std::string_view effort = is_qwen38 && thinking ? effort_instructions(chat, format) : "";
  const std::string content = join_system_messages(messages, format);
  const bool has_tools = chat.tools && !chat.tools->empty();
  const bool is_written_empty = !messages.empty() && !is_qwen38 && !format.unsloth;
  if (effort.empty() && !has_tools && content.empty() && !is_written_empty) return;

  out.markup("<|im_start|>system\n").markup(effort);
  std::string_view separator = effort.empty() ? "" : "\n\n";
  if (has_tools) {
    out.markup(separator).markup(tools_opening);
    for (const Json& tool : *chat.tools) out.markup("\n").literal(python_json(tool));
    out.markup(tools_closing);
    separator = "\n\n";
  }
  out.markup(content.empty() ? "" : separator).literal(content).markup("<|im_end|>\n");
}

/// Without `reasoning_content`, the reasoning may stand in the content as the model wrote it.
Answer answer_of(const Message& message, bool reads_inline_reasoning) {
  std::string_view content = strip(message.content), reasoning;
  if (message.reasoning) {
    reasoning = *message.reasoning;
  } else if (reads_inline_reasoning && content.find(think_end) != std::string_view::npos) {
    reasoning = content.substr(0, content.find(think_end));
    if (const std::size_t at = reasoning.rfind(think_start); at != std::string_view::npos)
      reasoning.remove_prefix(at + think_start.size());
    content.remove_prefix(content.rfind(think_end) + think_end.size());
    while (content.starts_with('\n')) content.remove_prefix(1);
  }
  return {std::string(strip(reasoning)), std::string(content)};
}

std::string argument_text(const Json& value, const Format& format) {
  if (value.is_string()) return value;
  // Unsloth's edit of 3.6 spells these as 3.5 does.
  if (format.release == Release::qwen35 || (format.release == Release::qwen36 && format.unsloth)) {
    if (value.is_null()) return "None";
    if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  }
  return python_json(value);
}

void write_call(Transcript& out, const Call& call, const Format& format) {
  out.markup("<tool_call>\n<function=").literal(call.name).markup(">\n");
  for (const auto& [name, value] : call.arguments.get_ref<const Json::object_t&>()) {
    out.markup("<parameter=").literal(name).markup(">\n");
    out.literal(argument_text(value, format)).markup("\n</parameter>\n");
  }
  out.markup("</function>\n</tool_call>");
}

void write_assistant(Transcript& out, const Message& message, bool keeps_reasoning, const Format& format) {
  const auto [reasoning, content] = answer_of(message, format.release != Release::qwen38);
  out.markup("<|im_start|>assistant\n");
  if (keeps_reasoning) out.markup("<think>\n").literal(reasoning).markup("\n</think>\n\n");
  out.literal(content);
  std::string_view separator = content.empty() ? "" : "\n\n";
  for (const Call& call : message.calls) {
    write_call(out.markup(separator), call, format);
    separator = "\n";
  }
  out.markup("<|im_end|>\n");
}

/// Results in a row share one turn of the user's.
void write_tool_result(Transcript& out, Messages messages, std::size_t i) {
  if (i > 0 && messages[i - 1]->role != Role::tool) out.markup("<|im_start|>user");
  out.markup("\n<tool_response>\n").literal(strip(messages[i]->content)).markup("\n</tool_response>");
  if (i + 1 == messages.size() || messages[i + 1]->role != Role::tool) out.markup("<|im_end|>\n");
}

/// Replies after the user's last message keep their reasoning. Only Unsloth's edits can do without one.
std::size_t last_query(Messages messages, const Format& format) {
  for (std::size_t i = messages.size(); i-- > 0;) {
    if (messages[i]->role == Role::user) return i;
  }
  if (format.unsloth && !messages.empty()) return messages.size();
  throw bad_input(R"(there is no user message to reply to; give one with the role "user")");
}

}  // namespace

Answer continued_answer(const Chat& chat) {
  if (!chat.continues) return {};
  if (chat.messages.empty() || chat.messages.back().role != Role::assistant ||
      !chat.messages.back().calls.empty())
    throw bad_input("continue_final_message needs a last message that is the assistant's and has no calls");
  return answer_of(chat.messages.back(), true);
}

Transcript format_prompt(const Chat& chat, const Format& format, bool thinking) {
  const Answer begun = continued_answer(chat);
  std::vector<const Message*> messages = with_results_in_order(chat.messages);
  if (chat.continues) messages.pop_back();
  const std::size_t query = last_query(messages, format);
  const bool keeps_all_reasoning = preserves_thinking(chat, format);

  Transcript out;
  const auto body =
      std::ranges::find_if(messages, [](const Message* each) { return each->role != Role::system; });
  write_system(out, {messages.begin(), body}, chat, format, thinking);
  for (std::size_t i = body - messages.begin(); i < messages.size(); ++i) {
    const Message& message = *messages[i];
    if (message.role == Role::assistant) {
      write_assistant(out, message, keeps_all_reasoning || i > query, format);
    } else if (message.role == Role::tool) {
      write_tool_result(out, messages, i);
    } else {
      out.markup(message.role == Role::user ? "<|im_start|>user\n" : "<|im_start|>system\n");
      out.literal(strip(message.content)).markup("<|im_end|>\n");
    }
  }
  out.markup("<|im_start|>assistant\n<think>\n").literal(begun.reasoning);
  if (!thinking || !begun.content.empty()) out.markup("\n</think>\n\n").literal(begun.content);
  return out;
}

}  // namespace deltatune::chat
