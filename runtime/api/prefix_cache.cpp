#include "runtime/api/prefix_cache.hpp"

#include <algorithm>

namespace deltatune {

PrefixCache PrefixCache::fork() const {
  PrefixCache copy(model_);
  for (const State& state : states_) copy.keep(state.sequence.fork(), state.tokens);
  return copy;
}

Sequence PrefixCache::resume(const std::vector<Token>& prompt, const std::vector<int>& partings,
                             int capacity) {
  std::erase_if(states_, [&](const State& state) {
    return std::ranges::mismatch(state.tokens, prompt).in1 != state.tokens.end();
  });
  if (states_.empty()) return model_.start({.capacity = capacity});

  const auto is_spent = [&](const State& state) {
    return !std::ranges::binary_search(partings, state.sequence.length());
  };
  const auto longest = [&] {
    if (!is_spent(states_.back())) return states_.back().sequence.fork_with_capacity(capacity);
    states_.back().sequence.set_capacity(capacity);
    Sequence taken = std::move(states_.back().sequence);
    states_.pop_back();
    return taken;
  };
  Sequence sequence = longest();
  std::erase_if(states_, is_spent);
  return sequence;
}

PrefixCache::Prefilled PrefixCache::prefill(const std::vector<Token>& prompt,
                                            const std::vector<int>& partings, int capacity) {
  Sequence sequence = resume(prompt, partings, capacity);
  const int cached = sequence.length();
  const auto advance_to = [&](std::ptrdiff_t length) {
    if (length > sequence.length())
      sequence.append({prompt.begin() + sequence.length(), prompt.begin() + length});
  };
  for (const int parting : partings) {
    if (parting <= sequence.length()) continue;
    advance_to(parting);
    keep(sequence.fork_with_capacity(parting), prompt);
  }
  advance_to(std::ssize(prompt));
  return {std::move(sequence), cached};
}

void PrefixCache::keep(Sequence sequence, const std::vector<Token>& tokens) {
  std::vector<Token> held(tokens.begin(), tokens.begin() + sequence.length());
  states_.push_back({std::move(sequence), std::move(held)});
}

}  // namespace deltatune
