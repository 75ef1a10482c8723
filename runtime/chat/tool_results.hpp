#pragma once

#include <vector>

#include "runtime/chat/messages.hpp"

namespace deltatune::chat {

/// The messages, with each assistant's results in the order of its calls. A prompt has no ids, so only that
/// order binds them. Ids that it cannot express are bad input.
std::vector<const Message*> with_results_in_order(const std::vector<Message>& messages);

}  // namespace deltatune::chat
