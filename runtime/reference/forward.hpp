// The model's maths, from ids to hidden states.
#pragma once

#include "runtime/cache/sequence_cache.hpp"
#include "runtime/reference/maths.hpp"

namespace deltatune::reference {

/// A sequence's memory, which holds `length` tokens.
struct Caches {
  const CacheLayout& layout;
  std::span<std::byte* const> pages;
  StateArrays state;
  std::size_t length;
};

/// Each token's, after the final norm. A log gets DeltaNet's inputs, as [layer][Round::most_rows][hidden].
Rows hidden_states(const Checkpoint& model, const Caches& caches, Ids ids, float* log = nullptr);

/// Advances the DeltaNet states over the first rows of such a log.
void replay_log(const Checkpoint& model, const Caches& caches, const float* log, std::size_t rows);

/// The MTP block's hidden states. Each id comes with the hidden state before it.
Rows mtp_states(const Checkpoint& model, const Caches& caches, Ids ids, const Rows& before);

}  // namespace deltatune::reference
