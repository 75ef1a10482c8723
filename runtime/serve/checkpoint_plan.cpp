#include "runtime/serve/checkpoint_plan.hpp"

namespace deltatune {
namespace {

/// One at the prompt's end costs no pass. It is left out only where a reply's start and its <think> tags are.
constexpr int least_gain_at_the_end = 8;

}  // namespace

CheckpointPlan::CheckpointPlan(Ids prompt, const chat::TurnFinder& turns, int cached, int shared)
    : lengths_{cached} {
  const chat::TurnBoundaries boundaries = turns.find(prompt);
  for (const int length : boundaries.reply_starts) request(length, 1);
  for (const int length : boundaries.user_starts) request(length);
  request(shared);
  request(static_cast<int>(prompt.size()), least_gain_at_the_end);
}

int CheckpointPlan::request(int length, int least) {
  if (length < *lengths_.begin()) return *lengths_.begin();
  const int before = *std::prev(lengths_.upper_bound(length));
  return length - before < least ? before : *lengths_.insert(length).first;
}

std::optional<int> CheckpointPlan::next_after(int length) const {
  const auto next = lengths_.upper_bound(length);
  return next != lengths_.end() ? std::optional(*next) : std::nullopt;
}

}  // namespace deltatune
