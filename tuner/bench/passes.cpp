#include "tuner/bench/passes.hpp"

#include "tuner/workloads/device_data.hpp"

namespace deltatune {

Stopwatch Passes::prefill(int tokens) const {
  const std::shared_ptr<SequenceState> sequence = engine.start(tokens, nullptr);
  return [&card = device, sequence, ids = random_ids(tokens, vocabulary)] {
    return card.time([&] {
      sequence->reset();
      sequence->append(ids);
    });
  };
}

Stopwatch Passes::decode(int context, int count) const {
  struct Batch {
    std::vector<std::unique_ptr<SequenceState>> sequences;
    std::vector<Token> next;
    std::vector<BatchEntry> entries;
  };
  const auto batch = std::make_shared<Batch>(Batch{.next = std::vector<Token>(count)});
  for (int i = 0; i < count; ++i) {
    batch->sequences.push_back(engine.start(context + decode_steps, nullptr));
    batch->entries.push_back({batch->sequences.back().get(), std::span(batch->next).subspan(i, 1)});
  }
  // Forks would share one KV cache and find it in L2, and repeating the prefill would heat the card.
  SequenceState& first = *batch->sequences.front();
  first.append(random_ids(context, vocabulary));
  return [&card = device, &backend = engine, batch, prompt = first.snapshot()] {
    for (std::size_t i = 0; i < batch->sequences.size(); ++i) {
      SequenceState& sequence = *batch->sequences[i];
      if (sequence.length() == 0 || sequence.length() == prompt.length + decode_steps)
        sequence.restore(prompt);
      batch->next[i] = sequence.best_token();
    }
    return card.time([&] {
      backend.forward(batch->entries);
      throw_first_failure(batch->entries);
    });
  };
}

}  // namespace deltatune
