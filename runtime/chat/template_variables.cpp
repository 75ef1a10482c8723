#include "runtime/chat/template_variables.hpp"

#include "runtime/chat/prompt.hpp"
#include "runtime/chat/tool_results.hpp"

namespace deltatune::chat {
namespace {

Json for_template(const Message& message) {
  Json json = message.given;
  for (const char* key : {"reasoning", "reasoning_content", "tool_calls"}) json.erase(key);
  json["content"] = message.content;
  if (message.reasoning) json["reasoning_content"] = *message.reasoning;
  for (const Call& call : message.calls) {
    Json entry{{"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
    if (!call.id.empty()) entry["id"] = call.id;
    json["tool_calls"].push_back(std::move(entry));
  }
  return json;
}

}  // namespace

Json template_variables(const Chat& chat) {
  const Answer begun = continued_answer(chat);
  Json messages = Json::array();
  for (const Message* message : with_results_in_order(chat.messages))
    messages.push_back(for_template(*message));
  if (chat.continues)
    messages.back().update({{"reasoning_content", begun.reasoning}, {"content", begun.content}});

  Json variables = chat.variables;
  variables["messages"] = std::move(messages);
  variables["tools"] = chat.tools.value_or(Json());
  variables["add_generation_prompt"] = !chat.continues;
  return variables;
}

}  // namespace deltatune::chat
