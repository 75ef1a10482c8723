#pragma once

#include <optional>
#include <string_view>

#include "runtime/chat/messages.hpp"

namespace deltatune::chat {

/// Of what the model wrote between <tool_call> and </tool_call>, if that is a call. The format does not tell
/// the number 7 from the string "7", so the schemas in `tools` decide.
std::optional<Call> parse_tool_call(std::string_view text, const Json& tools);

}  // namespace deltatune::chat
