// Completions, on a sequence or through a scheduler.
#include "runtime/api/c/bridge.hpp"
#include "runtime/api/completer.hpp"

namespace deltatune::c {
namespace {

using Probabilities = std::vector<deltatune_token_probability>;

void add_probabilities(Probabilities& all, const std::vector<TokenProbability>& more) {
  for (const auto& [token, log_probability] : more) all.push_back({token, log_probability});
}

template <class Element>
const Element* data_or_null(const std::vector<Element>& values) {
  return values.empty() ? nullptr : values.data();
}

/// A deltatune_generated_token with all that it points to.
class OwnedToken : public deltatune_generated_token {
 public:
  explicit OwnedToken(const GeneratedToken& next) : deltatune_generated_token{}, text_(next.text) {
    add_probabilities(likeliest_, next.likeliest);
    static_cast<deltatune_generated_token&>(*this) = {
        next.token,       text_.c_str(), text_.size(), next.log_probability, data_or_null(likeliest_),
        likeliest_.size()};
  }

 private:
  std::string text_;
  Probabilities likeliest_;
};

/// A deltatune_completion with the arrays that it points to.
class OwnedCompletion : public deltatune_completion {
 public:
  explicit OwnedCompletion(Completion completion) : deltatune_completion{}, whole_(std::move(completion)) {
    for (const auto& row : whole_.likeliest) add_probabilities(rows_, row);
    static_cast<deltatune_completion&>(*this) = {
        .stop_reason = static_cast<int>(whole_.stop_reason),
        .tokens = whole_.tokens.data(),
        .count = whole_.tokens.size(),
        .text = whole_.text.c_str(),
        .text_size = whole_.text.size(),
        .log_probabilities = data_or_null(whole_.log_probabilities),
        .likeliest = data_or_null(rows_),
        .likeliest_per_token = rows_.empty() ? 0 : whole_.likeliest.front().size(),
        .prompt_logits = data_or_null(whole_.prompt_logits),
        .passes = whole_.passes,
        .drafts_proposed = whole_.drafts_proposed,
        .drafts_accepted = whole_.drafts_accepted};
  }

 private:
  Completion whole_;
  Probabilities rows_;
};

template <class Make>
deltatune_error* create_completion(deltatune_completion** out, const Make& make) noexcept {
  return guarded([&] {
    *required(out, "completion") = nullptr;
    *out = std::make_unique<OwnedCompletion>(make()).release();
  });
}

CompletionOptions from_c(const deltatune_completion_options* given,
                         const char* const* stop_strings = nullptr) {
  CompletionOptions options{.max_tokens = required(given, "options")->max_tokens,
                            .decoding = c::from_c(given->decoding),
                            .ignore_end_tokens = given->ignore_end_tokens,
                            .prompt_logits = given->prompt_logits,
                            .stop_strings = strings_in(stop_strings)};
  if (given->on_token == nullptr) return options;
  options.on_token = [on_token = given->on_token, context = given->context](const GeneratedToken& next) {
    const OwnedToken generated(next);
    return on_token(&generated, context);
  };
  return options;
}

SchedulerOptions from_c(const deltatune_scheduler_options* given) {
  SchedulerOptions options;
  if (given == nullptr) return options;
  if (given->max_sequences != 0) options.max_sequences = given->max_sequences;
  if (given->prompt_tokens_per_step != 0) options.prompt_tokens_per_step = given->prompt_tokens_per_step;
  return options;
}

const RequestHandle& request_in(const deltatune_request* handle) {
  return required(handle, "request")->request;
}

}  // namespace
}  // namespace deltatune::c

using namespace deltatune;
using namespace deltatune::c;

void deltatune_completion_free(deltatune_completion* completion) {
  delete static_cast<OwnedCompletion*>(completion);
}

deltatune_error* deltatune_complete(deltatune_sequence* sequence, const deltatune_completion_options* options,
                                    deltatune_completion** completion) {
  return create_completion(completion, [&] { return sequence_in(sequence).complete(from_c(options)); });
}

struct deltatune_completer {
  Completer completer;
  std::shared_ptr<const deltatune_generated_token> lent;
};

deltatune_error* deltatune_completer_start(const deltatune_sequence* sequence,
                                           const deltatune_completion_options* options,
                                           const char* const* stop_strings, deltatune_completer** completer) {
  return create(completer, "completer", [&] {
    return Completer(RunningSequence::of(sequence_in(sequence)), from_c(options, stop_strings));
  });
}

deltatune_error* deltatune_completer_constrain(deltatune_completer* completer, int constraint) {
  return guarded([&] { required(completer, "completer")->completer.constrain(take_constraint(constraint)); });
}

void deltatune_completer_free(deltatune_completer* completer) { delete completer; }

deltatune_error* deltatune_completer_next(deltatune_completer* completer, deltatune_sequence* sequence,
                                          const deltatune_generated_token** next) {
  return guarded([&] {
    *required(next, "next") = nullptr;
    auto& [running, lent] = *required(completer, "completer");
    if (running.ended()) return;
    RunningSequence& behind = RunningSequence::of(sequence_in(sequence));
    lent = std::make_shared<OwnedToken>(running.draw(behind));
    running.append_sampled(behind);
    *next = lent.get();
  });
}

deltatune_error* deltatune_completer_result(const deltatune_completer* completer,
                                            deltatune_completion** completion) {
  return create_completion(completion,
                           [&] { return required(completer, "completer")->completer.completion(); });
}

deltatune_error* deltatune_scheduler_start(const deltatune_model* model,
                                           const deltatune_scheduler_options* options,
                                           deltatune_scheduler** scheduler) {
  return create(scheduler, "scheduler", [&] { return Scheduler(model_in(model), from_c(options)); });
}

void deltatune_scheduler_free(deltatune_scheduler* scheduler) { delete scheduler; }

deltatune_error* deltatune_submit(deltatune_scheduler* scheduler, const int32_t* prompt, size_t count,
                                  const deltatune_completion_options* options, deltatune_request** request) {
  return deltatune_submit_until(scheduler, prompt, count, options, nullptr, request);
}

deltatune_error* deltatune_submit_until(deltatune_scheduler* scheduler, const int32_t* prompt, size_t count,
                                        const deltatune_completion_options* options,
                                        const char* const* stop_strings, deltatune_request** request) {
  return create(request, "request", [&] {
    Scheduler& running = required(scheduler, "scheduler")->scheduler;
    return deltatune_request{
        running.submit(tokens_in(prompt, count, "prompt"), from_c(options, stop_strings)), count};
  });
}

deltatune_error* deltatune_cancel(const deltatune_request* request) {
  return guarded([&] { request_in(request).cancel(); });
}

deltatune_error* deltatune_wait(const deltatune_request* request, deltatune_completion** completion) {
  return create_completion(completion, [&] { return request_in(request).wait(); });
}

deltatune_error* deltatune_wait_for(const deltatune_request* request, int milliseconds, bool* ended) {
  return guarded([&] {
    required(ended, "ended");
    *ended = request_in(request).wait_for(std::chrono::milliseconds(milliseconds));
  });
}

deltatune_error* deltatune_when_ended(const deltatune_request* request, void (*callback)(void* context),
                                      void* context) {
  return guarded(
      [&] { request_in(request).when_ended(std::bind_front(required(callback, "callback"), context)); });
}

void deltatune_request_free(deltatune_request* request) { delete request; }
