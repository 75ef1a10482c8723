#include "runtime/serve/generator.hpp"

#include <limits>

#include "runtime/support/errors.hpp"

namespace deltatune {

Generator::Generator(const Vocabulary& vocab, const CompletionOptions& options, Ids prompt)
    : vocab_(&vocab),
      sampler_(options.decoding, prompt, vocab.token_count),
      stops_(options.stop_strings),
      tokens_left_(options.max_tokens),
      ignore_end_tokens_(options.ignore_end_tokens) {
  if (tokens_left_ < 0) throw bad_input("cannot generate {} tokens; give 0 or more", tokens_left_);
  if (tokens_left_ == 0) stop_reason_ = StopReason::limit;
  if (vocab.tokenizer) stream_.emplace(*vocab.tokenizer);
  if (!stream_ && !options.stop_strings.empty())
    throw bad_input("the model has no tokenizer, so it has no text for stop strings; leave them out");
}

GeneratedToken Generator::accept(SampledToken sampled, bool fits) {
  sampler_.add_generated(sampled.token);
  const bool is_end = vocab_->is_end_token(sampled.token);
  if (is_end && !ignore_end_tokens_) {
    stop_reason_ = StopReason::end_token;
  } else if (!fits) {
    stop_reason_ = StopReason::capacity;
  } else if (--tokens_left_ == 0) {
    stop_reason_ = StopReason::limit;
  }

  std::string text = stream_ && !is_end ? stream_->push(sampled.token) : "";
  if (stream_ && stop_reason_) text += stream_->finish();
  if (sampled.likeliest.empty()) sampled.log_probability = std::numeric_limits<float>::quiet_NaN();
  return {sampled.token, before_any_stop(text), sampled.log_probability, std::move(sampled.likeliest)};
}

std::string Generator::before_any_stop(const std::string& text) {
  const std::size_t released = stops_.cleared();
  stops_.push(text);
  held_ += text;
  if (stops_.found()) stop_reason_ = StopReason::stop_string;
  std::string clear =
      held_.substr(0, stop_reason_ && !stops_.found() ? held_.size() : stops_.cleared() - released);
  held_.erase(0, clear.size());
  return clear;
}

void add_to(Completion& completion, const GeneratedToken& generated) {
  completion.tokens.push_back(generated.token);
  completion.text += generated.text;
  if (generated.likeliest.empty()) return;
  completion.log_probabilities.push_back(generated.log_probability);
  completion.likeliest.push_back(generated.likeliest);
}

}  // namespace deltatune
