#include "runtime/scheduler/generator.hpp"

#include <limits>

#include "runtime/support/errors.hpp"

namespace deltatune {

Generator::Generator(const Lexicon& lexicon, const CompletionOptions& options, Ids prompt)
    : lexicon_(&lexicon),
      sampler_(options.decoding, prompt, lexicon.token_count),
      tokens_left_(options.max_tokens),
      ignore_end_tokens_(options.ignore_end_tokens) {
  if (tokens_left_ < 0) throw bad_input("cannot generate {} tokens; give 0 or more", tokens_left_);
  if (tokens_left_ == 0) stop_reason_ = StopReason::limit;
  if (lexicon.tokenizer) stream_.emplace(*lexicon.tokenizer);
}

GeneratedToken Generator::accept(Drawn drawn, bool fits) {
  sampler_.add_generated(drawn.token);
  const bool is_end = lexicon_->is_end_token(drawn.token);
  if (is_end && !ignore_end_tokens_) {
    stop_reason_ = StopReason::end_token;
  } else if (!fits) {
    stop_reason_ = StopReason::capacity;
  } else if (--tokens_left_ == 0) {
    stop_reason_ = StopReason::limit;
  }

  std::string text = stream_ && !is_end ? stream_->push(drawn.token) : "";
  if (stream_ && stop_reason_) text += stream_->finish();
  if (drawn.likeliest.empty()) drawn.log_probability = std::numeric_limits<float>::quiet_NaN();
  return {drawn.token, std::move(text), drawn.log_probability, std::move(drawn.likeliest)};
}

void add_to(Completion& completion, const GeneratedToken& generated) {
  completion.tokens.push_back(generated.token);
  completion.text += generated.text;
  if (generated.likeliest.empty()) return;
  completion.log_probabilities.push_back(generated.log_probability);
  completion.likeliest.push_back(generated.likeliest);
}

Drawn draw_one(Backend& backend, const Draw& draw) {
  if (draw.sampler->takes_best_token()) return {.token = draw.sequence->best_token()};
  return std::move(backend.draw({&draw, 1}).front());
}

}  // namespace deltatune
