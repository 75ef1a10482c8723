#pragma once

#include <optional>
#include <string>

#include "runtime/profile/profile.hpp"

namespace deltatune {

struct Validity {
  enum class State {
    current,
    dated,    ///< Its kernels have changed since it was measured. It is still the best guess, and is used.
    stale,    ///< It was sound when measured, but the variants have changed since, and it cannot run.
    invalid,  ///< This release never wrote such a choice, or it found none that runs correctly.
  };

  State state = State::current;
  std::string reason;

  [[nodiscard]] bool can_run() const { return state == State::current || state == State::dated; }
};

Validity validity_of(const Entry& entry, const Problem& problem);

/// What the card's kernels were made for, where the card itself is not at hand. None if we do not know it.
std::optional<Target> target_of(const Card& card);

}  // namespace deltatune
