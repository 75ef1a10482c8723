#pragma once

#include <optional>
#include <string>

#include "runtime/profile/profile.hpp"

namespace deltatune {

struct Validity {
  enum class State {
    current,
    stale,    ///< It was sound when measured, but the kernels or the variants have changed since.
    invalid,  ///< This release never wrote such a thing.
  };

  State state = State::current;
  std::string reason;
};

Validity validity_of(const Entry& entry, const Problem& problem);

/// What the card's kernels were made for, where the card itself is not at hand. None if we do not know it.
std::optional<Target> target_of(const Card& card);

}  // namespace deltatune
