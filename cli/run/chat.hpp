#pragma once

#include <iosfwd>

#include "cli/run/line_reader.hpp"
#include "deltatune/conversation.hpp"

namespace deltatune {

struct Terminal {
  LineReader& in;
  std::ostream& out;    ///< Gets the content of replies.
  std::ostream& notes;  ///< Gets all else: reasoning, speed and refusals.
  bool interactive = false;
};

/// The `chat` command: replies to each line until the input ends. False if any line was refused.
bool hold_conversation(Conversation& conversation, const ReplyOptions& options, const Terminal& terminal);

}  // namespace deltatune
