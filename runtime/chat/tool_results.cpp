#include "runtime/chat/tool_results.hpp"

#include <algorithm>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::chat {
namespace {

/// For each of the `calls`, its result or null. Results without an id take the calls that are left.
std::vector<const Message*> match_results(const std::vector<Call>& calls,
                                          const std::vector<Message>& messages,
                                          const std::vector<std::size_t>& results) {
  std::vector<const Message*> matched(std::max(calls.size(), results.size()));
  const auto is_open = [&](const Call& call, const std::string& id) {
    return call.id == id && matched[&call - calls.data()] == nullptr;
  };
  for (const std::size_t i : results) {
    const std::string& id = messages[i].call_id;
    if (id.empty()) continue;
    const auto call = std::ranges::find_if(calls, [&](const Call& each) { return is_open(each, id); });
    if (call == calls.end()) {
      throw bad_input(
          "messages[{}].tool_call_id is '{}'; give the id of an unanswered call in the assistant's "
          "message before it",
          i, excerpt(id, 60));
    }
    matched[call - calls.begin()] = &messages[i];
  }
  for (const std::size_t i : results) {
    if (messages[i].call_id.empty()) *std::ranges::find(matched, nullptr) = &messages[i];
  }
  return matched;
}

}  // namespace

std::vector<const Message*> with_results_in_order(const std::vector<Message>& messages) {
  std::vector<const Message*> ordered;
  ordered.reserve(messages.size());
  for (const Message& message : messages) ordered.push_back(&message);

  for (std::size_t asker = 0; asker < messages.size(); ++asker) {
    const std::vector<Call>& calls = messages[asker].calls;
    if (std::ranges::all_of(calls, &std::string::empty, &Call::id)) continue;
    std::vector<std::size_t> results;
    for (std::size_t i = asker + 1; i < messages.size() && messages[i].role != Role::assistant; ++i) {
      if (messages[i].role == Role::tool) results.push_back(i);
    }
    const std::vector<const Message*> matched = match_results(calls, messages, results);
    for (std::size_t n = 0; n < results.size(); ++n) {
      if (matched[n] == nullptr)
        throw bad_input("messages[{}].tool_calls[{}] has no result, but a later call has; add one for it",
                        asker, n);
      ordered[results[n]] = matched[n];
    }
  }
  return ordered;
}

}  // namespace deltatune::chat
