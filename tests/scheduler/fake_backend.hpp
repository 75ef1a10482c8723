#pragma once

#include <atomic>
#include <functional>

#include "runtime/serve/batch.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

/// A model that costs nothing to run, on a real pool. Its logits are a hash of its recurrent state and of
/// every row in its pages, so a token that is lost, repeated or another sequence's shows.
class FakeBackend final : public Backend {
 public:
  static constexpr int tokens = 97;
  static constexpr int page_tokens = 8;
  static constexpr Token poison = 1000;  ///< Appending it fails.

  static CacheLayout layout() {
    const ModelShape shape{.hidden = 1,
                           .vocabulary = tokens,
                           .layers = {LayerKind::deltanet, LayerKind::attention},
                           .kv_heads = 1,
                           .attention_dim = 16,
                           .key_heads = 1,
                           .value_heads = 1,
                           .key_dim = 1,
                           .value_dim = 1};
    return {shape, DataType::f32, page_tokens};
  }

  static std::size_t bytes_for(int states, int pages) {
    return states * layout().state_bytes() + pages * layout().page_bytes();
  }

  explicit FakeBackend(std::size_t bytes = HostMemory::unlimited) : memory_(bytes) {}

  CachePool& pool() override { return pool_; }
  [[nodiscard]] MemoryNeeds memory() const override { return {}; }
  [[nodiscard]] int token_count() const override { return tokens; }

  std::atomic<std::size_t> tokens_computed = 0;
  std::function<void(std::span<const BatchEntry>)> before_run;

 private:
  void run(const DeviceLock& /*device*/, std::span<BatchEntry> batch,
           const BatchOptions& /*options*/) override {
    if (before_run) before_run(batch);
    for (BatchEntry& entry : batch) {
      SequenceState& sequence = *entry.sequence;
      if (!entry.ids.empty()) append(sequence, entry.ids);
      if (std::ranges::count(entry.ids, poison) > 0)
        entry.failure = std::make_exception_ptr(bad_input("the logits are not finite"));
      if (entry.needs_sampling())
        entry.sampled = entry.sampler->draw({sequence.state().logits, tokens}, sequence.length());
    }
  }

  void append(SequenceState& sequence, Ids ids) {
    constexpr std::uint32_t exact_in_a_float = 1 << 23;
    const auto row = [&](int position) -> float& {
      const std::size_t page = position / page_tokens;
      if (page >= sequence.page_table().size()) throw std::logic_error("no page was reserved");
      return *reinterpret_cast<float*>(sequence.page_table()[page] +
                                       pool_.layout().offset_of(1, position % page_tokens));
    };
    const auto mixed = [](float hash, float value) {
      return static_cast<float>(
          (static_cast<std::uint32_t>(hash) * 1000003 + static_cast<std::uint32_t>(value) + 1) %
          exact_in_a_float);
    };
    float& recurrent = *sequence.state().recurrent;
    int length = sequence.length();
    for (const Token id : ids) row(length++) = recurrent = mixed(recurrent, static_cast<float>(id));
    float hash = recurrent;
    for (int position = 0; position < length; ++position) hash = mixed(hash, row(position));

    const Token best = static_cast<Token>(hash) % tokens;
    std::fill_n(sequence.state().logits, tokens, 0);
    sequence.state().logits[best] = 3 + hash / exact_in_a_float;
    sequence.commit(length, best);
    tokens_computed += ids.size();
  }

  HostMemory memory_;
  CachePool pool_{memory_, layout(), 0, 0};
};

/// With what else a Batch needs.
struct FakeModel {
  explicit FakeModel(std::size_t bytes = HostMemory::unlimited,
                     const PrefixCache::Limits& limits = {HostMemory::unlimited, 0})
      : backend(bytes), prefixes(backend.pool(), limits) {}

  ServedModel served(int max_positions = 1 << 28) { return {backend, prefixes, vocab, max_positions}; }

  /// What sequences hold, beside the cached prefixes, which it evicts.
  std::size_t bytes_leaked() {
    while (prefixes.evict()) {
    }
    return backend.pool().bytes_in_use();
  }

  FakeBackend backend;
  PrefixCache prefixes;
  Vocabulary vocab{.token_count = FakeBackend::tokens};
};

}  // namespace deltatune
