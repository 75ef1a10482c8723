#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/json.hpp"

namespace deltatune::chat {

enum class Role { system, user, assistant, tool };

struct Call {
  std::string name;
  Json arguments;  ///< An object.
};

struct Message {
  Role role = Role::user;
  std::string content;
  std::optional<std::string> reasoning;
  std::vector<Call> calls;
  Json given;  ///< As it came, with ids and whatever else the format has no place for.
};

struct Chat {
  std::vector<Message> messages;
  std::optional<Json> tools;  ///< An array of objects.
};

/// OpenAI's form: an array of messages, or an object with `messages` and `tools`. Errors are bad input, and
/// name the place, such as messages[2].role. The messages' order is for `check_order` to judge.
Chat read_chat(const Json& document);
Chat parse_chat(std::string_view json);

Message user_message(std::string_view text);
Message assistant_message(const std::string& reasoning, const std::string& content,
                          const std::vector<Call>& calls);

/// Refuses a system message that is not the first.
void check_order(const Chat& chat);

Json to_json(const Chat& chat);

/// Null if `value` is no object, lacks the key, or has null there, as OpenAI's clients write for what is
/// absent.
const Json* member(const Json& value, std::string_view key);

}  // namespace deltatune::chat
