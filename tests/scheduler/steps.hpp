#pragma once

#include <gmock/gmock.h>

#include "tests/scheduler/fake_backend.hpp"

namespace deltatune {

using Tokens = std::vector<Token>;
using Handle = std::shared_ptr<OutputQueue>;

/// A cold run, with nothing shared.
inline Completion cold_run(const Tokens& prompt, std::size_t count, const Decoding& decoding = {}) {
  FakeBackend backend;
  const auto sequence = backend.start(static_cast<int>(prompt.size() + count), nullptr);
  sequence->append(prompt);
  Sampler sampler(decoding, prompt, FakeBackend::tokens);
  Completion completion{.prompt_logits = sequence->logits()};
  while (completion.tokens.size() < count) {
    completion.tokens.push_back(sampler.draw(sequence->logits(), sequence->length()).token);
    sampler.add_generated(completion.tokens.back());
    sequence->append({&completion.tokens.back(), 1});
  }
  return completion;
}

inline Tokens alone(const Tokens& prompt, std::size_t count, const Decoding& decoding = {}) {
  return cold_run(prompt, count, decoding).tokens;
}

inline Tokens operator+(Tokens first, const Tokens& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Takes the steps itself, so that what each one holds is certain.
class Steps : public testing::Test {
 protected:
  using Sizes = std::vector<std::size_t>;

  void start(const SchedulerOptions& options, std::size_t bytes = HostMemory::unlimited,
             const PrefixCache::Limits& limits = {HostMemory::unlimited, 0}) {
    batch.reset();
    model = std::make_unique<FakeModel>(bytes, limits);
    batch = std::make_unique<Batch>(model->served(), options);
    model->backend.before_run = [this](std::span<const BatchEntry> entries) {
      for (const BatchEntry& entry : entries) sizes.push_back(entry.ids.size());
    };
  }

  Handle add(const Tokens& prompt, const CompletionOptions& options) {
    auto output = std::make_shared<OutputQueue>(options.on_token);
    Requests request;
    request.push_back(
        {output, {model->vocab, options, prompt}, prompt, options.prompt_logits, options.cache_salt});
    batch->add(request);
    return output;
  }

  /// How many tokens each sequence got.
  Sizes step() {
    for (const auto& due : batch->step()) due->deliver();
    return std::exchange(sizes, {});
  }

  void finish() {
    while (!batch->empty()) step();
  }

  /// Runs a request to its end, and checks it against a cold run.
  Completion run(const Tokens& prompt, int max_tokens = 1) {
    const Handle request = add(prompt, {.max_tokens = max_tokens, .prompt_logits = true});
    finish();
    Completion completion = request->wait();
    const Completion expected = cold_run(prompt, completion.tokens.size());
    EXPECT_EQ(completion.tokens, expected.tokens);
    EXPECT_EQ(completion.prompt_logits, expected.prompt_logits);
    return completion;
  }

  void TearDown() override {
    batch.reset();
    EXPECT_EQ(model->bytes_leaked(), 0);
  }

  std::unique_ptr<FakeModel> model;
  std::unique_ptr<Batch> batch;
  Sizes sizes;
};

}  // namespace deltatune
