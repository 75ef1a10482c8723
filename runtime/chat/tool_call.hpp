#pragma once

#include <string_view>
#include <vector>

#include "runtime/chat/messages.hpp"

namespace deltatune::chat {

/// Whether what follows a <tool_call> so far can still turn out to be a call.
bool may_begin_call(std::string_view text);

/// Whether its last function has its closing tag, so that nothing was cut short.
bool ends_function(std::string_view text);

/// The calls in what the model wrote between <tool_call> and </tool_call>. None if any part is malformed, or
/// if it is in doubt where an argument ends.
std::vector<Call> parse_tool_calls(std::string_view text, const Json& tools);

}  // namespace deltatune::chat
