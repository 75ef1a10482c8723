#pragma once

#include <memory>

#include "runtime/api/running_sequence.hpp"
#include "runtime/serve/speculation.hpp"
#include "runtime/serve/token_mask.hpp"

namespace deltatune {

/// A completion on a sequence, one token at a time. The options' callback is the caller's business.
class Completer {
 public:
  Completer(const RunningSequence& sequence, const CompletionOptions& options);

  /// In place of the options' constraint. Refused after the first token.
  void constrain(std::shared_ptr<Constraint> constraint);

  [[nodiscard]] bool ended() const { return generator_.stop_reason().has_value(); }

  /// Chooses the next token. Unless the sequence is then given up, `append_sampled` must follow.
  GeneratedToken draw(const RunningSequence& sequence);
  void append_sampled(RunningSequence& sequence);

  /// Before the end, its reason is `callback`.
  [[nodiscard]] const Completion& completion() const { return completion_; }

 private:
  SampledToken run_pass(RunningSequence& sequence, Token token, const Sampler* sampler);
  void forget_if_changed(const RunningSequence& sequence);

  std::shared_ptr<const LoadedModel> model_;
  Generator generator_;
  std::unique_ptr<TokenMask> mask_;  ///< Null without a constraint.
  Speculation speculation_;
  Completion completion_{.stop_reason = StopReason::callback};
  bool sampled_fits_ = false;

  std::optional<SampledToken> next_;  ///< Sampled in the pass that appended the last token.
  std::uint64_t version_ = 0;         ///< Of the sequence after that.
};

}  // namespace deltatune
