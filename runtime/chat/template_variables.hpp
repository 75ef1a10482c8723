#pragma once

#include "runtime/chat/messages.hpp"

namespace deltatune::chat {

/// What a Jinja template is given for this chat. Its messages have the one form that templates expect: text
/// as a string, `reasoning_content`, arguments as an object, and results in order.
Json template_variables(const Chat& chat);

}  // namespace deltatune::chat
