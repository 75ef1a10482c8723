#pragma once

#include <string>

#include "runtime/chat/formats.hpp"
#include "runtime/chat/messages.hpp"
#include "runtime/chat/transcript.hpp"

namespace deltatune::chat {

/// An assistant's text, trimmed as the templates trim it.
struct Answer {
  std::string reasoning, content;
};

/// What the reply goes on from: the last message if the chat continues it, and otherwise nothing.
Answer continued_answer(const Chat& chat);

/// What the format's template makes of a chat, up to where the reply begins. Where the template would refuse
/// or drop a system message, it is joined to the first, or written in its place.
Transcript format_prompt(const Chat& chat, const Format& format, bool thinking);

}  // namespace deltatune::chat
