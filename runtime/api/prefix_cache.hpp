#pragma once

#include <vector>

#include "deltatune/model.hpp"

namespace deltatune {

/// States after beginnings of a conversation's prompt. A recurrent state cannot be rewound, so one is kept at
/// each place where the next prompt may part from this one.
class PrefixCache {
 public:
  explicit PrefixCache(Model model) : model_(std::move(model)) {}

  [[nodiscard]] PrefixCache fork() const;

  struct Prefilled {
    Sequence sequence;
    int cached_tokens = 0;
  };

  /// Computes `prompt` from the longest state that begins it. Keeps states of the ascending lengths
  /// `partings`, as far as they lie on the way, and no others.
  Prefilled prefill(const std::vector<Token>& prompt, const std::vector<int>& partings, int capacity);

  /// `tokens` begin with all that the sequence holds, which is more than any state that is kept.
  void keep(Sequence sequence, const std::vector<Token>& tokens);

 private:
  struct State {
    Sequence sequence;
    std::vector<Token> tokens;
  };

  Sequence resume(const std::vector<Token>& prompt, const std::vector<int>& partings, int capacity);

  Model model_;
  std::vector<State> states_;  ///< The shortest first.
};

}  // namespace deltatune
