#include "runtime/api/completer.hpp"

#include <utility>

#include "runtime/support/errors.hpp"

namespace deltatune {

Completer::Completer(const RunningSequence& sequence, const CompletionOptions& options)
    : model_(sequence.model), generator_(model_->vocab, options, sequence.tokens) {
  if (options.prompt_logits) completion_.prompt_logits = sequence.state_with_output().logits();
  completion_.stop_reason = generator_.stop_reason().value_or(StopReason::callback);
  if (options.constraint) constrain(options.constraint);
}

void Completer::constrain(std::shared_ptr<Constraint> constraint) {
  if (!completion_.tokens.empty())
    throw bad_input("the completion has begun; constrain it before its first token");
  mask_ = std::make_unique<TokenMask>(std::move(constraint), model_->vocab.token_count);
}

GeneratedToken Completer::draw(const RunningSequence& sequence) {
  if (sequence.model != model_) throw bad_input("another model started the sequence");
  SequenceState& state = sequence.state_with_output();
  sampled_fits_ = state.length() < sequence.capacity;
  if (mask_) {
    if (!mask_->is_ready()) mask_->deliver();
    generator_.set_mask(mask_->words());
  }
  if (!next_ || sequence.version != version_of_next_)
    next_ = state.forward({}, &generator_.sampler()).sampled;
  GeneratedToken next = generator_.accept(std::exchange(next_, std::nullopt).value(), sampled_fits_);
  if (mask_) mask_->advance(next.token);
  add_to(completion_, next);
  completion_.stop_reason = generator_.stop_reason().value_or(StopReason::callback);
  return next;
}

void Completer::append_sampled(RunningSequence& sequence) {
  if (!sampled_fits_) return;
  const bool draws = !ended() && !mask_;
  next_ = sequence.append({&completion_.tokens.back(), 1}, draws ? &generator_.sampler() : nullptr);
  if (!draws) next_.reset();
  version_of_next_ = sequence.version;
}

}  // namespace deltatune
