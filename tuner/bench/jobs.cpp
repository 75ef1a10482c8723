#include "tuner/bench/jobs.hpp"

#include <chrono>

#include "deltatune/scheduler.hpp"
#include "runtime/support/errors.hpp"
#include "tuner/workloads/device_data.hpp"

namespace deltatune {
namespace {

Stopwatch by_the_wall_clock(std::function<void()> job) {
  return [job = std::move(job)] {
    const auto began = std::chrono::steady_clock::now();
    job();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count();
  };
}

/// Writes the number into the first ids.
void make_distinct(std::span<Token> tokens, int number, int vocabulary) {
  tokens[0] = number % vocabulary;
  tokens[1] = number / vocabulary % vocabulary;
}

/// All requests arrive at once, and each streams its tokens.
void serve(Scheduler& scheduler, const std::vector<std::vector<Token>>& prompts, int tokens) {
  const CompletionOptions options{.max_tokens = tokens,
                                  .on_token = [](const GeneratedToken& /*next*/) { return true; },
                                  .ignore_end_tokens = true};
  std::vector<RequestHandle> requests;
  requests.reserve(prompts.size());
  for (const std::vector<Token>& prompt : prompts) requests.push_back(scheduler.submit(prompt, options));
  for (const RequestHandle& request : requests) {
    const std::ptrdiff_t given = std::ssize(request.wait().tokens);
    if (given != tokens) throw unavailable("a request gave {} of its {} tokens", given, tokens);
  }
}

}  // namespace

Jobs::Jobs(std::string path, LoadOptions options, const JobSizes& sizes)
    : path_(std::move(path)), options_(std::move(options)), sizes_(sizes) {}

std::vector<Measurement> Jobs::rows(int max_positions) {
  std::vector<Measurement> rows;
  const auto add = [&](std::string_view name, int count, int tokens, int context,
                       Stopwatch (Jobs::*start)()) {
    if (context + tokens > max_positions) return;
    rows.push_back({.name = std::string(name), .tokens = count * tokens, .start = [this, start] {
                      return BatchStopwatch{(this->*start)()};
                    }});
  };
  add("job/embed", sizes_.texts, sizes_.text_tokens, 0, &Jobs::start_embed);
  add("job/rerank", sizes_.candidates, sizes_.candidate_tokens, sizes_.prefix_tokens, &Jobs::start_rerank);
  add("job/agent", 1, sizes_.turn_tokens, sizes_.history_tokens, &Jobs::start_agent);
  add(serving_row, sizes_.requests, sizes_.prompt_tokens + sizes_.generated_tokens, 0, &Jobs::start_serve);
  return rows;
}

const Model& Jobs::model() { return model_ ? *model_ : model_.emplace(path_, options_); }

std::vector<std::vector<Token>> Jobs::random_texts(int count, int tokens) {
  const std::vector<Token> ids = random_ids(count * tokens, model().info().vocabulary);
  std::vector<std::vector<Token>> texts;
  for (auto first = ids.begin(); first != ids.end(); first += tokens)
    texts.emplace_back(first, first + tokens);
  return texts;
}

Stopwatch Jobs::start_embed() {
  return by_the_wall_clock([loaded = model(), texts = random_texts(sizes_.texts, sizes_.text_tokens)] {
    (void)loaded.embed(texts);
  });
}

Stopwatch Jobs::start_rerank() {
  const auto prefix = std::make_shared<Sequence>(model().start({.capacity = sizes_.prefix_tokens}));
  prefix->append(random_texts(1, sizes_.prefix_tokens).front());
  return by_the_wall_clock([prefix, candidates = random_texts(sizes_.candidates, sizes_.candidate_tokens)] {
    (void)prefix->score_candidates(candidates);
  });
}

Stopwatch Jobs::start_serve() {
  const auto prompts =
      std::make_shared<std::vector<std::vector<Token>>>(random_texts(sizes_.requests, sizes_.prompt_tokens));
  return by_the_wall_clock([this, scheduler = std::make_shared<Scheduler>(model()), prompts,
                            vocabulary = model().info().vocabulary] {
    // No run may gain from the prefixes that an earlier one has cached.
    for (std::vector<Token>& prompt : *prompts) make_distinct(prompt, prompts_sent_++, vocabulary);
    serve(*scheduler, *prompts, sizes_.generated_tokens);
  });
}

/// Every run sends the same history, with a new turn after it.
Stopwatch Jobs::start_agent() {
  const auto scheduler = std::make_shared<Scheduler>(model());
  const auto prompt = std::make_shared<std::vector<Token>>(
      random_texts(1, sizes_.history_tokens + sizes_.turn_tokens).front());
  scheduler->submit({prompt->begin(), prompt->begin() + sizes_.history_tokens}, {.max_tokens = 1}).wait();
  return by_the_wall_clock([this, scheduler, prompt, vocabulary = model().info().vocabulary] {
    make_distinct(std::span(*prompt).last(sizes_.turn_tokens), prompts_sent_++, vocabulary);
    const int cached = scheduler->submit(*prompt, {.max_tokens = 1}).wait().cached_tokens;
    if (cached != sizes_.history_tokens)
      throw unavailable("{} tokens came from the prefix cache, and the history has {}", cached,
                        sizes_.history_tokens);
  });
}

}  // namespace deltatune
