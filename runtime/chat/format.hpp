#pragma once

#include "deltatune/model.hpp"
#include "runtime/chat/dialect.hpp"
#include "runtime/chat/messages.hpp"
#include "runtime/chat/transcript.hpp"

namespace deltatune::chat {

bool thinks(Dialect dialect, Thinking thinking);

/// What Qwen's template makes of a chat, up to where the reply begins. One without a user's message is bad
/// input.
///
/// Replies keep their reasoning only until the user speaks again. So a later prompt may part from this one
/// where any reply since the user's last message begins, the coming one included. Those places are marked.
Transcript format_prompt(const Chat& chat, Dialect dialect, Thinking thinking);

}  // namespace deltatune::chat
