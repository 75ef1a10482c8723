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
  forget_if_changed(sequence);
  if (!next_) next_ = state.forward({}, &generator_.sampler()).sampled;
  GeneratedToken next = generator_.accept(std::exchange(next_, std::nullopt).value(), sampled_fits_);
  speculation_.hear(next.token);
  speculation_.counts().report_to(completion_);
  if (mask_) mask_->advance(next.token);
  add_to(completion_, next);
  completion_.stop_reason = generator_.stop_reason().value_or(StopReason::callback);
  return next;
}

void Completer::append_sampled(RunningSequence& sequence) {
  if (!sampled_fits_) return;
  const Token token = completion_.tokens.back();
  const Sampler* sampler = ended() || mask_ ? nullptr : &generator_.sampler();
  sequence.check_appendable({&token, 1});
  forget_if_changed(sequence);
  sequence.change([&] {
    next_ = speculation_.append_if_verified(*sequence.state);
    if (ended() && next_) {
      sequence.state->settle();
    } else if (ended()) {
      sequence.state->append({&token, 1});
    } else if (!next_) {
      next_ = run_pass(sequence, token, sampler);
    }
    sequence.remember({&token, 1});
  });
  if (sampler == nullptr) next_.reset();
  version_ = sequence.version;
}

SampledToken Completer::run_pass(RunningSequence& sequence, Token token, const Sampler* sampler) {
  BatchEntry entry{sequence.state.get(), {&token, 1}, sampler};
  const int most = std::min(generator_.tokens_left(), sequence.capacity - sequence.state->length()) - 1;
  add_drafts(model_->drafts, std::array{Drafting{&speculation_, &entry, sequence.tokens, most}});
  model_->backend->forward({&entry, 1});
  throw_first_failure({&entry, 1});
  speculation_.after_pass(entry);
  speculation_.counts().report_to(completion_);
  return std::move(entry.sampled);
}

/// The caller may change the sequence between any two calls.
void Completer::forget_if_changed(const RunningSequence& sequence) {
  if (sequence.version == version_) return;
  next_.reset();
  speculation_.forget_round();
}

}  // namespace deltatune
