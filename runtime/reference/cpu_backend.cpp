#include "runtime/reference/cpu_backend.hpp"

#include <algorithm>
#include <limits>

#include "runtime/model/layout.hpp"
#include "runtime/reference/forward.hpp"
#include "runtime/reference/log_probability.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace reference {
namespace {

/// The prefill chunk size, which bounds the memory for activations.
constexpr std::size_t slice_tokens = 64;

constexpr int page_tokens = 64;

std::size_t bytes_of_weights(const Checkpoint& model) {
  std::size_t bytes = 0;
  std::vector<const Tensor*> tensors = tensors_of(model);
  if (model.mtp) std::ranges::copy(tensors_of_block(*model.mtp), std::back_inserter(tensors));
  for (const Tensor* tensor : tensors) bytes += bytes_of(tensor->type, tensor->size());
  return bytes;
}

std::size_t room_beside(std::size_t weights, std::size_t limit) {
  if (weights < limit) return limit - weights;
  throw OutOfMemory(
      fmt::format("not enough memory: the weights take {} MiB, and the limit is {} MiB; raise it",
                  (weights >> 20) + 1, limit >> 20));
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(Checkpoint model, int token_count, std::size_t memory_limit, int kv_bits)
      : model_(std::move(model)),
        token_count_(token_count > 0 ? token_count : model_.shape.vocabulary),
        memory_(room_beside(bytes_of_weights(model_), memory_limit)),
        // malloc needs no slabs, so the pool is told of no total.
        pool_(memory_, {model_.shape, DataType::f32, page_tokens, kv_bits}, 0, 0,
              sizeof(float) * model_.shape.count(LayerKind::deltanet) * model_.shape.hidden) {}

  [[nodiscard]] CachePool& pool() override { return pool_; }
  [[nodiscard]] int token_count() const override { return token_count_; }

  /// Activations come and go with each call, so there is no scratch to report.
  [[nodiscard]] MemoryNeeds memory() const override {
    return {bytes_of_weights(model_), 0, pool_.layout().bytes_per_sequence(), pool_.layout().token_bytes()};
  }

 private:
  /// The CPU backend has no batched passes, so it skips a batch that is not committed.
  void run(const DeviceLock& device, std::span<BatchEntry> batch, const BatchOptions& options) override {
    if (!options.commit) return;
    for (BatchEntry& entry : batch) {
      SequenceState& sequence = *entry.sequence;
      try {
        if (!entry.ids.empty()) entry.reading = append(sequence, entry.ids, options.reading);
        if (entry.needs_sampling())
          entry.sampled = entry.sampler->draw(logits_of(sequence), sequence.length());
      } catch (const Error&) {
        entry.failure = std::current_exception();
        sequence.discard_uncommitted(device);
      }
    }
  }

  std::vector<float> append(SequenceState& sequence, Ids ids, std::optional<Reading> reading) const {
    std::vector<float> values(reading == Reading::mean_hidden ? model_.shape.hidden : 0);
    if (reading == Reading::scores) {
      values.push_back(sequence.length() == 0 ? std::numeric_limits<float>::quiet_NaN()
                                              : log_probability(logits_of(sequence), ids.front()));
    }
    Rows last = last_hidden(sequence);
    int length = sequence.length();
    for (std::size_t start = 0; start < ids.size(); start += slice_tokens) {
      const Ids slice = ids.subspan(start, std::min(slice_tokens, ids.size() - start));
      const Rows hidden = hidden_states(model_, caches_of(sequence, length), slice);
      fill_mtp_cache(sequence, length, slice, last[0], hidden);
      length += static_cast<int>(hidden.count);
      std::ranges::copy(hidden[hidden.count - 1], last[0].begin());
      if (reading == Reading::mean_hidden) {
        for (std::size_t t = 0; t < hidden.count; ++t) blend(values, 1, 1.0F / ids.size(), hidden[t]);
      } else if (reading == Reading::scores) {
        const Rows logits = finite_logits(hidden, length);
        for (std::size_t t = 0; t < logits.count && values.size() < ids.size(); ++t)
          values.push_back(log_probability(logits[t], ids[values.size()]));
      }
    }
    const StateArrays state = sequence.state();
    sequence.commit(length, keep(last[0], finite_logits(last, length)[0], {state.hidden, state.logits}));
    return reading == Reading::last_hidden ? last.values : values;
  }

  /// The block's position p takes the token at p + 1, so a sequence's first token has none.
  void fill_mtp_cache(const SequenceState& sequence, int length, Ids ids, ConstVector carried,
                      const Rows& hidden) const {
    const std::size_t skipped = length == 0 ? 1 : 0;
    if (!model_.mtp || ids.size() == skipped) return;
    Rows before(ids.size() - skipped, hidden.width);
    for (std::size_t t = skipped; t < ids.size(); ++t)
      std::ranges::copy(t == 0 ? carried : hidden[t - 1], before[t - skipped].begin());
    mtp_states(model_, caches_of(sequence, length + skipped - 1), ids.subspan(skipped), before);
  }

  [[nodiscard]] int drafts_that_fit(int /*sequences*/) const override { return most_drafts; }

  std::vector<std::vector<Token>> run_round(const DeviceLock& device, std::span<BatchEntry> batch) override {
    for (const BatchEntry& entry : batch) replay(device, *entry.sequence);
    std::vector<std::vector<Token>> best_tokens;
    try {
      for (BatchEntry& entry : batch) best_tokens.push_back(verify(entry));
    } catch (const Error&) {
      return {};
    }
    return best_tokens;
  }

  void replay(const DeviceLock& /*device*/, const SequenceCache& sequence) override {
    const Round& round = sequence.round();
    if (round.kept > 0)
      replay_log(model_, caches_of(sequence, 0), reinterpret_cast<float*>(round.log()), round.kept);
  }

  void draft_with_block(BatchEntry& entry) const {
    const SequenceState& sequence = *entry.sequence;
    Rows state = last_hidden(sequence);
    Token token = entry.ids.front();
    for (int depth = 0; depth < entry.draft.count; ++depth) {
      state = mtp_states(model_, caches_of(sequence, sequence.length() - 1 + depth), {&token, 1}, state);
      token = entry.draft.tokens[depth] =
          keep(state[0], project(state, model_.head)[0], sequence.round().draft_outputs());
    }
  }

  std::vector<Token> verify(BatchEntry& entry) const {
    const SequenceState& sequence = *entry.sequence;
    const Round& round = sequence.round();
    if (entry.draft.drafter == DrafterKind::mtp) draft_with_block(entry);
    std::vector<Token> ids = entry.draft.tokens;
    ids.insert(ids.begin(), entry.ids.front());

    Caches caches = caches_of(sequence, sequence.length());
    std::vector<float> recurrent(caches.state.recurrent, caches.state.recurrent + caches.layout.recurrent);
    std::vector<float> convolution(caches.state.convolution,
                                   caches.state.convolution + caches.layout.convolution);
    caches.state = {recurrent.data(), convolution.data()};
    const Rows hidden = hidden_states(model_, caches, ids, reinterpret_cast<float*>(round.log()));
    fill_mtp_cache(sequence, sequence.length(), ids, last_hidden(sequence)[0], hidden);

    const Rows logits = finite_logits(hidden, sequence.length());
    std::optional<Sampler> sampler = entry.needs_sampling() ? std::optional(*entry.sampler) : std::nullopt;
    std::vector<Token> best_tokens;
    for (int row = 0; row < std::ssize(ids); ++row) {
      best_tokens.push_back(keep(hidden[row], logits[row], round.outputs(row)));
      if (!sampler) continue;
      if (row > 0) sampler->add_generated(ids[row]);
      entry.sampled_after(row) = sampler->draw(logits[row], sequence.length() + row + 1);
    }
    return best_tokens;
  }

  /// Gives the best token.
  Token keep(ConstVector hidden, ConstVector logits, const Outputs& outputs) const {
    std::ranges::copy(hidden, outputs.hidden);
    std::ranges::copy(logits, outputs.logits);
    return static_cast<Token>(std::ranges::max_element(logits.first(token_count_)) - logits.begin());
  }

  [[nodiscard]] Caches caches_of(const SequenceCache& sequence, std::size_t length) const {
    return {pool_.layout(), sequence.page_table(), sequence.state(), length};
  }

  [[nodiscard]] Rows last_hidden(const SequenceState& sequence) const {
    Rows row(1, model_.shape.hidden);
    std::copy_n(sequence.state().hidden, row.width, row.values.begin());
    return row;
  }

  [[nodiscard]] ConstVector logits_of(const SequenceState& sequence) const {
    return {sequence.state().logits, pool_.layout().logits};
  }

  [[nodiscard]] Rows finite_logits(const Rows& hidden, int length) const {
    Rows logits = project(hidden, model_.head);
    if (!std::ranges::all_of(logits.values, [](float x) { return std::isfinite(x); })) {
      throw bad_input(
          "the logits are not finite after {} tokens; check the weights of {} for NaN or infinity", length,
          model_.origin);
    }
    return logits;
  }

  Checkpoint model_;
  int token_count_;
  HostMemory memory_;
  CachePool pool_;
};

}  // namespace
}  // namespace reference

std::unique_ptr<Backend> make_cpu_backend(Checkpoint checkpoint, int token_count, std::size_t memory_limit,
                                          int kv_bits) {
  return std::make_unique<reference::CpuBackend>(std::move(checkpoint), token_count, memory_limit, kv_bits);
}

}  // namespace deltatune
