#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/json.hpp"

namespace deltatune::chat {

/// A developer's message is a system message.
enum class Role { system, user, assistant, tool };

struct Call {
  std::string name;
  Json arguments;  ///< An object, as parse_json_exactly gives it.
  std::string id;  ///< May be empty.
};

struct Message {
  Role role = Role::user;
  std::string content;
  std::optional<std::string> reasoning;
  std::vector<Call> calls;
  std::string call_id;  ///< Of the call that a tool answers. May be empty.
  Json given;           ///< As it came, with whatever the format has no place for.
};

struct Chat {
  std::vector<Message> messages;
  std::optional<Json> tools;        ///< An array of objects.
  Json variables = Json::object();  ///< For the template, such as `reasoning_effort`.
  bool continues = false;           ///< The reply goes on from the last message, which is the assistant's.
};

/// OpenAI's form: an array of messages, or an object with `messages`, `tools` and the template's settings.
/// Errors are bad input, and name the place, such as messages[2].role.
Chat read_chat(const Json& document);
Chat parse_chat(std::string_view json);

/// What `parse_chat` reads back.
std::string to_json(const Chat& chat);

Message user_message(std::string_view text);
Message assistant_message(const std::string& reasoning, const std::string& content,
                          const std::vector<Call>& calls);

}  // namespace deltatune::chat
