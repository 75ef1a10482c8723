// Speculative decoding as its clients see it. They choose and append one token at a time, as they would
// without drafts. A token that a round has verified is then appended without a pass.
#pragma once

#include <deque>
#include <optional>

#include "runtime/backend/backend.hpp"
#include "runtime/serve/draft_policy.hpp"
#include "runtime/serve/drafter.hpp"

namespace deltatune {

/// One request's drafters, and the drafts that its latest round has verified.
class Speculation {
 public:
  [[nodiscard]] Drafter& drafter(DrafterKind kind);

  /// After each pass that appends a generated token.
  void after_pass(BatchEntry& entry);

  /// Of each token that is chosen. True if it was the next draft.
  bool hear(Token chosen);

  /// Appends the chosen token if it was the next draft, and gives what the round's sampler drew after it.
  std::optional<SampledToken> append_if_verified(SequenceState& sequence);

  /// For when someone else has changed the sequence.
  void forget_round() { verified_.clear(); }

  [[nodiscard]] const DecodeCounts& counts() const { return counts_; }

 private:
  struct Verified {
    Token draft;
    SampledToken next;
  };

  MtpDrafter mtp_;
  LookupDrafter lookup_;
  std::deque<Verified> verified_;
  DecodeCounts counts_;
};

/// A request's part in a decode step.
struct Drafting {
  Speculation* speculation;
  BatchEntry* entry;  ///< With one id.
  Ids history;        ///< The tokens before that id.
  int most;           ///< How many drafts could be of use.
};

/// Gives the entries the drafts of the round that is likely to gain most, if any is. The choice rests on the
/// policy's costs and the acceptance so far, and never on the clock, so runs repeat.
void add_drafts(const DraftPolicy& policy, std::span<const Drafting> step);

}  // namespace deltatune
