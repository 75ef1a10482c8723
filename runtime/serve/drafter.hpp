#pragma once

#include <deque>

#include "runtime/backend/draft.hpp"
#include "runtime/cache/sequence_cache.hpp"

namespace deltatune {

/// Guesses at one request's next tokens, and learns how often it is right.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// At most `most` tokens, to follow `history` and then `last`.
  virtual Draft propose(Ids history, Token last, int most) = 0;

  /// The chosen tokens that come next will be held against these.
  void expect(Ids guesses) { guesses_.assign(guesses.begin(), guesses.end()); }
  void hear(Token chosen);

  /// How many tokens a round with so many drafts is likely to give.
  [[nodiscard]] double expected_tokens(int drafts) const;

 protected:
  /// `prior` is the chance that a guess is right, given that those before it were.
  explicit Drafter(double prior) : prior_(prior) {}

 private:
  double prior_;
  double hits_ = 0, trials_ = 0;
  std::deque<Token> guesses_;
};

/// Asks for the model's multi-token prediction block.
class MtpDrafter final : public Drafter {
 public:
  MtpDrafter() : Drafter(0.7) {}
  Draft propose(Ids /*history*/, Token /*last*/, int most) override { return {DrafterKind::mtp, most}; }
};

/// Prompt lookup: what followed the last few tokens where they came before. It knows its guesses without a
/// round, so it learns even while none is verified.
class LookupDrafter final : public Drafter {
 public:
  LookupDrafter() : Drafter(0.3) {}
  Draft propose(Ids history, Token last, int most) override;
};

}  // namespace deltatune
