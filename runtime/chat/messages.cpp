#include "runtime/chat/messages.hpp"

#include "runtime/chat/field.hpp"
#include "runtime/chat/json_text.hpp"
#include "runtime/chat/python_text.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/text/unicode.hpp"

namespace deltatune::chat {
namespace {

/// The prompt has no place for such text, and the model would never see it.
void refuse_text_in(const std::vector<Field>& unknown, std::string_view proper_place,
                    std::initializer_list<std::string_view> copies = {}) {
  for (const Field& field : unknown) {
    if (field.holds_text(copies))
      throw field.refusal(
          fmt::format("that key is not read, so move its text to {} or remove it", proper_place));
  }
}

Role read_role(const Field& role) {
  if (role.is("system") || role.is("developer")) return Role::system;
  if (role.is("user")) return Role::user;
  if (role.is("assistant")) return Role::assistant;
  if (role.is("tool")) return Role::tool;
  throw role.refusal(R"(give "system", "developer", "user", "assistant" or "tool")");
}

std::string read_id(const Field& id) {
  if (!id) return "";
  return id.value->is_string() ? id.string() : exact_json(*id.value);
}

std::string read_part(const Field& part) {
  const Field type = part.at("type");
  for (const char* medium : {"image", "image_url", "video", "video_url", "audio", "input_audio"}) {
    if (part.at(medium) || type.is(medium))
      throw bad_input("{} is of the type {}, but only text is supported; leave it out", part.path, medium);
  }
  if (type && !type.is("text") && !type.is("input_text") && !type.is("output_text"))
    throw type.refusal(R"(give "text", and put reasoning in `reasoning_content` and calls in `tool_calls`)");
  refuse_text_in(part.others({"text", "annotations"}), "`text`");
  return part.at("text").string();
}

std::string read_content(const Field& content) {
  if (!content) return "";
  if (!content.value->is_array()) return content.string();
  std::string text;
  for (const Field& part : content.objects(R"({"type": "text", "text": "Hello"})")) text += read_part(part);
  return text;
}

std::optional<std::string> read_reasoning(const Field& message) {
  std::optional<std::string> reasoning;
  for (const Field& field : {message.at("reasoning_content"), message.at("reasoning")}) {
    if (!field) continue;
    if (reasoning.value_or("").empty()) {
      reasoning = field.string();
    } else if (field.holds_text({*reasoning})) {
      throw field.refusal("it differs from `reasoning_content`, so give only one of them");
    }
  }
  return reasoning;
}

Json read_arguments(const Field& arguments) {
  if (!arguments) return Json::object();
  Json object = *arguments.value;
  if (object.is_string()) {
    const std::string text = arguments.string();
    object = strip(text).empty() ? Json::object() : parse_json_exactly(text, arguments.path);
  }
  if (!object.is_object()) throw arguments.refusal("give an object, or a string that holds one as JSON");
  return object;
}

Call read_call(const Field& call) {
  const Field nested = call.at("function"), function = nested ? nested : call;
  Call read{function.at("name").string(), read_arguments(function.at("arguments")), read_id(call.at("id"))};
  if (nested) refuse_text_in(call.others({"function"}), "`function`", {read.name});
  for (const Field& other : function.others({"name", "arguments"})) {
    // Arguments under another key may be all numbers.
    if (other.holds_text() || (other.value->is_structured() && !other.value->empty()))
      throw other.refusal("that key is not read, so give the call's arguments as `arguments`");
  }
  return read;
}

Message read_message(const Field& given) {
  Message message{.role = read_role(given.at("role"))};
  message.given = *given.value;
  const Field content = given.at("content");
  message.content = read_content(content);
  if (message.role != Role::assistant) {
    // The template would print nothing, and so hide a misspelt key.
    if (!given.value->contains("content")) throw content.refusal("give a string");
    message.call_id = read_id(given.at("tool_call_id"));
    refuse_text_in(given.others({"role", "content", "name", "tool_name", "tool_call_id"}), "`content`",
                   {message.content});
    return message;
  }

  message.reasoning = read_reasoning(given);
  for (const Field& call : given.at("tool_calls").objects(R"({"function": {"name": "f", "arguments": {}}})"))
    message.calls.push_back(read_call(call));
  refuse_text_in(given.others({"role", "content", "name", "reasoning_content", "reasoning", "tool_calls",
                               "annotations"}),
                 "`content`, `reasoning_content` or `tool_calls`",
                 {message.content, message.reasoning.value_or("")});
  return message;
}

/// Servers take these beside the messages, or within `chat_template_kwargs`.
Json read_variables(const Field& request) {
  const Field nested = request.at("chat_template_kwargs");
  if (nested && !nested.value->is_object()) throw nested.refusal("give an object");
  Json variables = nested ? *nested.value : Json::object();
  for (const std::string key : {"enable_thinking", "preserve_thinking", "reasoning_effort"}) {
    const Field field = request.at(key) ? request.at(key) : nested.at(key);
    variables.erase(key);
    if (field) variables[key] = key == "reasoning_effort" ? Json(field.string()) : Json(field.boolean());
  }
  return variables;
}

void refuse_other_requests(const Field& request) {
  if (const Field choice = request.at("tool_choice"); choice && !choice.is("auto"))
    throw choice.refusal(R"(only "auto" is supported)");
  if (const Field format = request.at("response_format"); format && !format.at("type").is("text"))
    throw format.refusal("only text is supported");
  refuse_text_in(request.others({"messages", "tools", "chat_template_kwargs", "reasoning_effort",
                                 "tool_choice", "stop", "user"}),
                 "`messages` or `tools`");
}

}  // namespace

Chat read_chat(const Json& document) {
  const Field request{&document};
  const Field messages = document.is_array() ? Field{&document, "messages"} : request.at("messages");
  if (!messages)
    throw bad_input("there are no messages; give an array of them, or an object with `messages` and `tools`");

  Chat chat{.variables = read_variables(request)};
  refuse_other_requests(request);
  for (const Field& message : messages.objects(R"({"role": "user", "content": "Hello"})"))
    chat.messages.push_back(read_message(message));
  if (const Field tools = request.at("tools")) {
    chat.tools = Json::array();
    for (const Field& tool : tools.objects(R"({"type": "function", "function": {"name": "f"}})"))
      chat.tools->push_back(*tool.value);
  }
  if (const Field continues = request.at("continue_final_message")) chat.continues = continues.boolean();
  return chat;
}

Chat parse_chat(std::string_view json) { return read_chat(parse_json_exactly(json, "the messages")); }

std::string to_json(const Chat& chat) {
  Json document{{"messages", Json::array()}};
  for (const Message& message : chat.messages) document["messages"].push_back(message.given);
  if (chat.tools) document["tools"] = *chat.tools;
  if (!chat.variables.empty()) document["chat_template_kwargs"] = chat.variables;
  if (chat.continues) document["continue_final_message"] = true;
  return exact_json(document);
}

Message user_message(std::string_view text) {
  text::check_utf8(text);
  const Json message{{"role", "user"}, {"content", text}};
  return read_message({&message, "the message"});
}

Message assistant_message(const std::string& reasoning, const std::string& content,
                          const std::vector<Call>& calls) {
  Json message{{"role", "assistant"}, {"reasoning_content", reasoning}, {"content", content}};
  for (const Call& call : calls) {
    message["tool_calls"].push_back(
        Json{{"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}});
  }
  return read_message({&message, "the reply"});
}

}  // namespace deltatune::chat
