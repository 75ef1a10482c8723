#include "runtime/chat/messages.hpp"

#include "runtime/chat/python_text.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"
#include "runtime/text/unicode.hpp"

namespace deltatune::chat {
namespace {

/// A value that may be absent, and where it stands, for errors.
struct Field {
  const Json* value;
  std::string path;

  [[nodiscard]] Field at(const char* key) const {
    return {value == nullptr ? nullptr : member(*value, key), fmt::format("{}.{}", path, key)};
  }

  [[nodiscard]] Error refusal(std::string_view advice) const {
    return bad_input("{} is {}; {}", path, value == nullptr ? "missing" : excerpt(value->dump(), 60), advice);
  }

  [[nodiscard]] std::string string() const {
    if (value == nullptr || !value->is_string()) throw refusal("give a string");
    return *value;
  }

  /// The objects of an array. None if it is absent.
  [[nodiscard]] std::vector<Field> objects(std::string_view example) const {
    if (value == nullptr) return {};
    if (!value->is_array()) throw refusal(fmt::format("give an array such as [{}]", example));
    std::vector<Field> entries;
    for (const Json& entry : *value) {
      entries.push_back({&entry, fmt::format("{}[{}]", path, entries.size())});
      if (!entry.is_object()) throw entries.back().refusal(fmt::format("give an object such as {}", example));
    }
    return entries;
  }
};

Json parse_whole(std::string_view json, std::string_view origin) {
  // The parser would take it for the end, and drop the rest.
  if (json.find('\0') != std::string_view::npos) throw bad_input("{}: not valid JSON: a zero byte", origin);
  return parse_json(json, origin);
}

Role read_role(const Field& role) {
  const auto is = [&](const char* name) { return role.value != nullptr && *role.value == name; };
  if (is("system")) return Role::system;
  if (is("user")) return Role::user;
  if (is("assistant")) return Role::assistant;
  if (is("tool")) return Role::tool;
  throw role.refusal(R"(give "system", "user", "assistant" or "tool")");
}

std::string read_part(const Field& part) {
  const Field type = part.at("type"), text = part.at("text");
  for (const char* medium : {"image", "image_url", "video", "video_url", "audio", "input_audio"}) {
    if (part.at(medium).value != nullptr || (type.value != nullptr && *type.value == medium))
      throw bad_input("{} is of the type {}, but only text is supported; leave it out", part.path, medium);
  }
  return text.string();
}

std::string read_content(const Field& content) {
  if (content.value == nullptr) return "";
  if (!content.value->is_array()) return content.string();
  std::string text;
  for (const Field& part : content.objects(R"({"type": "text", "text": "Hello"})")) text += read_part(part);
  return text;
}

Json read_arguments(const Field& arguments) {
  if (arguments.value == nullptr) return Json::object();
  Json object = *arguments.value;
  if (object.is_string()) {
    const std::string text = arguments.string();
    object = strip(text).empty() ? Json::object() : parse_whole(text, arguments.path);
  }
  if (!object.is_object()) throw arguments.refusal("give an object, or a string that holds one as JSON");
  return object;
}

Call read_call(const Field& call) {
  const Field function = call.at("function").value != nullptr ? call.at("function") : call;
  return {function.at("name").string(), read_arguments(function.at("arguments"))};
}

Message read_message(const Field& given) {
  Message message{.role = read_role(given.at("role"))};
  message.given = *given.value;
  const Field content = given.at("content");
  // The template would print nothing, and so hide a misspelt key.
  if (message.role != Role::assistant && !given.value->contains("content"))
    throw content.refusal("give a string");
  message.content = read_content(content);
  if (message.role != Role::assistant) return message;

  if (const Field reasoning = given.at("reasoning_content"); reasoning.value != nullptr)
    message.reasoning = reasoning.string();
  for (const Field& call : given.at("tool_calls").objects(R"({"function": {"name": "f", "arguments": {}}})"))
    message.calls.push_back(read_call(call));
  return message;
}

}  // namespace

Chat read_chat(const Json& document) {
  const Field messages{document.is_array() ? &document : member(document, "messages"), "messages"};
  if (messages.value == nullptr)
    throw bad_input("there are no messages; give an array of them, or an object with `messages` and `tools`");
  Chat chat;
  for (const Field& message : messages.objects(R"({"role": "user", "content": "Hello"})"))
    chat.messages.push_back(read_message(message));

  const Field tools{member(document, "tools"), "tools"};
  if (tools.value == nullptr) return chat;
  chat.tools = Json::array();
  for (const Field& tool : tools.objects(R"({"type": "function", "function": {"name": "f"}})"))
    chat.tools->push_back(*tool.value);
  return chat;
}

Chat parse_chat(std::string_view json) { return read_chat(parse_whole(json, "the messages")); }

Message user_message(std::string_view text) {
  text::check_utf8(text);
  const Json message{{"role", "user"}, {"content", text}};
  return read_message({&message, "the message"});
}

Message assistant_message(const std::string& reasoning, const std::string& content,
                          const std::vector<Call>& calls) {
  Json message{{"role", "assistant"}, {"reasoning_content", reasoning}, {"content", content}};
  for (const auto& [name, arguments] : calls) {
    message["tool_calls"].push_back(
        Json{{"type", "function"}, {"function", {{"name", name}, {"arguments", arguments}}}});
  }
  return read_message({&message, "the reply"});
}

void check_order(const Chat& chat) {
  for (std::size_t i = 1; i < chat.messages.size(); ++i) {
    if (chat.messages[i].role == Role::system)
      throw bad_input("a system message follows {} other(s); give only one, as the first message", i);
  }
}

Json to_json(const Chat& chat) {
  Json document{{"messages", Json::array()}};
  for (const Message& message : chat.messages) document["messages"].push_back(message.given);
  if (chat.tools) document["tools"] = *chat.tools;
  return document;
}

const Json* member(const Json& value, std::string_view key) {
  const auto found = value.find(std::string(key));
  return found == value.end() || found->is_null() ? nullptr : &*found;
}

}  // namespace deltatune::chat
