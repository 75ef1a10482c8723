#pragma once

#include <optional>
#include <set>

#include "runtime/cache/sequence_cache.hpp"
#include "runtime/chat/turn_finder.hpp"

namespace deltatune {

/// The lengths at which one request leaves checkpoints in the prefix cache: where clients come back to.
class CheckpointPlan {
 public:
  /// A checkpoint within a prompt costs one more pass, which is about as much as so many tokens.
  static constexpr int least_gain = 64;

  CheckpointPlan() = default;

  /// The first `cached` tokens came from a checkpoint, and the first `shared` are those of some cached
  /// prefix.
  CheckpointPlan(Ids prompt, const chat::TurnFinder& turns, int cached, int shared);

  /// Plans one at this length, unless there is one a little before it. Returns the length of either.
  int request(int length, int least = least_gain);

  [[nodiscard]] bool includes(int length) const { return lengths_.contains(length); }
  [[nodiscard]] std::optional<int> next_after(int length) const;

 private:
  std::set<int> lengths_{0};  ///< The first is where the request started.
};

}  // namespace deltatune
