#include "runtime/reference/cpu_backend.hpp"

#include <algorithm>
#include <limits>

#include "runtime/model/layout.hpp"
#include "runtime/reference/feed_forward.hpp"
#include "runtime/reference/log_probability.hpp"
#include "runtime/reference/mixers.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace reference {
namespace {

/// The prefill chunk size, which bounds the memory for activations.
constexpr std::size_t slice_tokens = 64;

constexpr int page_tokens = 64;

Rows normalised(Rows rows, const Tensor& weight, float epsilon) {
  const std::vector<float> scales = norm_scales(weight);
  for (std::size_t t = 0; t < rows.count; ++t) rms_norm(rows[t], scales, epsilon);
  return rows;
}

std::size_t bytes_of_weights(const Checkpoint& model) {
  std::size_t bytes = 0;
  for (const Tensor* tensor : tensors_of(model)) bytes += bytes_of(tensor->type, tensor->size());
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
        pool_(memory_, {model_.shape, DataType::f32, page_tokens, kv_bits}, 0, 0) {
  }  // malloc needs no slabs.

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
    Rows last(1, model_.shape.hidden);
    int length = sequence.length();
    for (std::size_t start = 0; start < ids.size(); start += slice_tokens) {
      const Rows hidden =
          through_layers(sequence, length, ids.subspan(start, std::min(slice_tokens, ids.size() - start)));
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
    std::ranges::copy(finite_logits(last, length).values, sequence.state().logits);
    std::ranges::copy(last.values, sequence.state().hidden);
    const ConstVector tokens = logits_of(sequence).first(token_count_);
    sequence.commit(length, static_cast<Token>(std::ranges::max_element(tokens) - tokens.begin()));
    return reading == Reading::last_hidden ? last.values : values;
  }

  /// Each token's hidden state, after the final norm.
  [[nodiscard]] Rows through_layers(const SequenceState& sequence, std::size_t position, Ids ids) const {
    const ModelShape& shape = model_.shape;
    Rows residual(ids.size(), shape.hidden);
    for (std::size_t t = 0; t < ids.size(); ++t) {
      decode(model_.embedding.type, model_.embedding.row(ids[t]), residual[t]);
    }
    const auto add = [&](const Rows& rows) { blend(residual.values, 1, 1, rows.values); };
    std::size_t deltanets = 0, attentions = 0;
    for (const LayerTensors& layer : model_.layers) {
      const Rows input = normalised(residual, layer.mixer_norm, shape.norm_epsilon);
      if (const auto* weights = std::get_if<DeltaNetTensors>(&layer.mixer)) {
        add(deltanet(shape, *weights, input, deltanet_state(sequence.state(), deltanets++)));
      } else {
        add(attention(shape, std::get<AttentionTensors>(layer.mixer), input,
                      {pool_.layout(), sequence.page_table(), attentions++, position}));
      }
      add(feed_forward(layer, normalised(residual, layer.mlp_norm, shape.norm_epsilon)));
    }
    return normalised(residual, model_.final_norm, shape.norm_epsilon);
  }

  [[nodiscard]] DeltaNetState deltanet_state(const StateArrays& state, std::size_t layer) const {
    const std::size_t layers = model_.shape.count(LayerKind::deltanet);
    const std::size_t recurrent = pool_.layout().recurrent / layers,
                      taps = pool_.layout().convolution / layers;
    return {{state.recurrent + layer * recurrent, recurrent}, {state.convolution + layer * taps, taps}};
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
