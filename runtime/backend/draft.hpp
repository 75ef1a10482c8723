// The terms of speculative decoding. A round is one pass that appends a token and verifies drafts after it.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <string_view>
#include <vector>

#include "deltatune/completion.hpp"

namespace deltatune {

constexpr int most_drafts = 7;

enum class DrafterKind { mtp, lookup };

inline constexpr std::array all_drafters{DrafterKind::mtp, DrafterKind::lookup};

constexpr std::string_view name_of(DrafterKind kind) { return kind == DrafterKind::mtp ? "mtp" : "lookup"; }

/// Guesses at the tokens that come next.
struct Draft {
  void shorten_to(int most) {
    count = std::min(count, most);
    tokens.resize(count);
  }

  DrafterKind drafter{};
  int count = 0;
  std::vector<Token> tokens;  ///< The MTP block's are known only after the round.
};

/// As in Completion.
struct DecodeCounts {
  void report_to(Completion& completion) const {
    completion.passes = passes;
    completion.drafts_proposed = drafts_proposed;
    completion.drafts_accepted = drafts_accepted;
  }

  int passes = 0, drafts_proposed = 0, drafts_accepted = 0;
};

struct RoundKind {
  int sequences = 1;
  DrafterKind drafter{};
  int depth = 0;  ///< Drafts for each sequence.

  auto operator<=>(const RoundKind&) const = default;
};

struct RoundCost {
  RoundKind kind;
  double ms = 0;
  double step_ms = 0;  ///< Of a plain decode step of as many sequences.
};

}  // namespace deltatune
