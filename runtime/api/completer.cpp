#include "runtime/api/completer.hpp"

#include "runtime/support/errors.hpp"

namespace deltatune {

Completer::Completer(const RunningSequence& sequence, const CompletionOptions& options)
    : model_(sequence.model), generator_(model_->lexicon, options, sequence.tokens) {
  if (options.prompt_logits) completion_.prompt_logits = sequence.state_with_output().logits();
  completion_.stop_reason = generator_.stop_reason().value_or(StopReason::callback);
}

GeneratedToken Completer::draw(const RunningSequence& sequence) {
  if (sequence.model != model_) throw bad_input("another model started the sequence");
  const SequenceState& state = sequence.state_with_output();
  drawn_fits_ = state.length() < sequence.capacity;
  GeneratedToken next =
      generator_.accept(draw_one(*model_->backend, {&state, &generator_.sampler()}), drawn_fits_);
  add_to(completion_, next);
  completion_.stop_reason = generator_.stop_reason().value_or(StopReason::callback);
  return next;
}

void Completer::append_drawn(RunningSequence& sequence) const {
  if (drawn_fits_) sequence.append({&completion_.tokens.back(), 1});
}

}  // namespace deltatune
