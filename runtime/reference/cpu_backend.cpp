#include "runtime/reference/cpu_backend.hpp"

#include <algorithm>
#include <limits>
#include <new>

#include "runtime/model/layout.hpp"
#include "runtime/reference/log_probability.hpp"
#include "runtime/reference/mixers.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace reference {
namespace {

/// Tokens that go through the model at a time, which bounds the activations.
constexpr std::size_t slice_tokens = 64;

/// Not a vector: left untouched, unused capacity costs no memory.
using Cache = std::unique_ptr<float[]>;  // NOLINT(*-avoid-c-arrays)

/// In floats.
struct StateSizes {
  explicit StateSizes(const ModelShape& shape)
      : deltanet_layers(shape.count(LayerKind::deltanet)),
        recurrent(std::size_t{1} * shape.value_heads * shape.value_dim * shape.key_dim),
        history(std::size_t{1} * (shape.conv_taps - 1) * shape.conv_channels()),
        kv_planes(std::size_t{2} * shape.count(LayerKind::attention) * shape.kv_heads),
        kv_row(shape.attention_dim) {}

  std::size_t deltanet_layers, recurrent, history;  ///< The last two are one layer's.
  std::size_t kv_planes, kv_row;                    ///< A plane is one head's keys, or its values.
};

Rows normalised(Rows rows, const Tensor& weight, float epsilon) {
  const std::vector<float> scales = norm_scales(weight);
  for (std::size_t t = 0; t < rows.count; ++t) rms_norm(rows[t], scales, epsilon);
  return rows;
}

Rows mlp(const LayerTensors& layer, const Rows& input) {
  const Rows gate = project(input, layer.gate);
  Rows up = project(input, layer.up);
  for (std::size_t i = 0; i < up.values.size(); ++i) up.values[i] *= silu(gate.values[i]);
  return project(up, layer.down);
}

class CpuSequence final : public SequenceState {
 public:
  CpuSequence(const Checkpoint& model, int token_count, std::size_t capacity)
      : model_(model), token_count_(token_count), capacity_(capacity), sizes_(model.shape) {
    kv_ = copy_of_cache(capacity);
    CpuSequence::reset();
  }

  CpuSequence(const CpuSequence& parent, std::size_t capacity)
      : model_(parent.model_),
        token_count_(parent.token_count_),
        capacity_(capacity),
        sizes_(parent.sizes_),
        state_(parent.state_),
        kv_(parent.copy_of_cache(capacity)) {}

  void append(Ids ids) override {
    feed(ids, [](const Rows& /*hidden*/) {});
  }

  std::vector<float> score(Ids ids) override {
    std::vector<float> scores{state_.length == 0 ? std::numeric_limits<float>::quiet_NaN()
                                                 : log_probability(state_.logits, ids.front())};
    feed(ids, [&](const Rows& hidden) {
      const Rows logits = finite_logits(hidden);
      for (std::size_t t = 0; t < logits.count && scores.size() < ids.size(); ++t) {
        scores.push_back(log_probability(logits[t], ids[scores.size()]));
      }
    });
    return scores;
  }

  /// Appends too.
  std::vector<float> read(Ids ids, Reading reading) {
    if (reading == Reading::scores) return score(ids);
    std::vector<float> mean(model_.shape.hidden);
    feed(ids, [&](const Rows& hidden) {
      for (std::size_t t = 0; t < hidden.count; ++t) blend(mean, 1, 1.0F / ids.size(), hidden[t]);
    });
    return reading == Reading::mean_hidden ? mean : state_.hidden;
  }

  [[nodiscard]] int length() const override { return state_.length; }
  [[nodiscard]] std::vector<float> logits() const override { return state_.logits; }
  [[nodiscard]] std::vector<float> hidden() const override { return state_.hidden; }

  [[nodiscard]] Token best_token() const override {
    const auto first = state_.logits.begin();
    return static_cast<Token>(std::max_element(first, first + token_count_) - first);
  }

  void reset() override {
    state_.length = 0;
    state_.recurrent.assign(sizes_.deltanet_layers * sizes_.recurrent, 0);
    state_.history.assign(sizes_.deltanet_layers * sizes_.history, 0);
    state_.hidden.clear();
    state_.logits.clear();
  }

  [[nodiscard]] std::unique_ptr<SequenceState> fork(int capacity) const override {
    return std::make_unique<CpuSequence>(*this, capacity);
  }

  void set_capacity(int capacity) override {
    kv_ = copy_of_cache(capacity);
    capacity_ = capacity;
  }

  [[nodiscard]] Snapshot snapshot() const override {
    Cache filled = copy_of_cache(state_.length);
    Snapshot snapshot = state_;
    snapshot.kv = std::as_bytes(std::span(filled.get(), sizes_.kv_planes * plane_filled()));
    snapshot.kv_storage = std::move(filled);
    return snapshot;
  }

  void restore(const Snapshot& snapshot) override {
    state_.length = snapshot.length;
    state_.recurrent = snapshot.recurrent;
    state_.history = snapshot.history;
    state_.hidden = snapshot.hidden;
    state_.logits = snapshot.logits;
    const std::size_t plane_bytes = plane_filled() * size_of(snapshot.kv_type);
    for (std::size_t i = 0; i < sizes_.kv_planes; ++i) {
      widen(snapshot.kv_type, snapshot.kv.data() + i * plane_bytes, {plane(i), plane_filled()});
    }
  }

  [[nodiscard]] StateAddresses addresses() const override {
    return {state_.recurrent.data(), state_.history.data(), kv_.get(), DataType::f32,
            static_cast<std::int64_t>(capacity_)};
  }

 private:
  [[nodiscard]] float* plane(std::size_t index) const {
    return kv_.get() + index * capacity_ * sizes_.kv_row;
  }
  [[nodiscard]] std::size_t plane_filled() const { return state_.length * sizes_.kv_row; }

  [[nodiscard]] Cache copy_of_cache(std::size_t capacity) const {
    const std::size_t plane_size = capacity * sizes_.kv_row;
    Cache cache(new (std::nothrow) float[sizes_.kv_planes * plane_size]);
    if (!cache) {
      throw OutOfMemory(fmt::format("cannot allocate {} bytes for a cache of {} tokens; ask for fewer",
                                    sizes_.kv_planes * plane_size * sizeof(float), capacity));
    }
    for (std::size_t i = 0; state_.length > 0 && i < sizes_.kv_planes; ++i) {
      std::copy_n(plane(i), plane_filled(), cache.get() + i * plane_size);
    }
    return cache;
  }

  void feed(Ids ids, const std::function<void(const Rows& hidden)>& on_slice) {
    Rows last(1, model_.shape.hidden);
    for (std::size_t start = 0; start < ids.size(); start += slice_tokens) {
      const Rows hidden = forward(ids.subspan(start, std::min(slice_tokens, ids.size() - start)));
      std::copy_n(hidden[hidden.count - 1].begin(), last.width, last[0].begin());
      on_slice(hidden);
    }
    state_.logits = finite_logits(last).values;
    state_.hidden = last.values;
  }

  /// Each token's hidden state, after the final norm.
  Rows forward(Ids ids) {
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
        add(deltanet(shape, *weights, input, deltanet_state(deltanets++)));
      } else {
        add(attention(shape, std::get<AttentionTensors>(layer.mixer), input, kv_cache(attentions++)));
      }
      add(mlp(layer, normalised(residual, layer.mlp_norm, shape.norm_epsilon)));
    }
    state_.length += static_cast<int>(ids.size());
    return normalised(residual, model_.final_norm, shape.norm_epsilon);
  }

  DeltaNetState deltanet_state(std::size_t index) {
    return {piece(state_.recurrent, index, sizes_.recurrent), piece(state_.history, index, sizes_.history)};
  }

  KvCache kv_cache(std::size_t index) {
    return {plane(index * 2 * model_.shape.kv_heads), capacity_, static_cast<std::size_t>(state_.length)};
  }

  [[nodiscard]] Rows finite_logits(const Rows& hidden) const {
    Rows logits = project(hidden, model_.head);
    if (!std::all_of(logits.values.begin(), logits.values.end(), [](float x) { return std::isfinite(x); })) {
      throw bad_input(
          "the logits are not finite after {} tokens; check the weights of {} for NaN or infinity",
          state_.length, model_.origin);
    }
    return logits;
  }

  const Checkpoint& model_;
  int token_count_;
  std::size_t capacity_;
  StateSizes sizes_;
  Snapshot state_;  ///< All but the cache.
  Cache kv_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(Checkpoint model, int token_count)
      : model_(std::move(model)), token_count_(token_count > 0 ? token_count : model_.shape.vocabulary) {}

  std::unique_ptr<SequenceState> start(int capacity, void* /*stream*/) override {
    return std::make_unique<CpuSequence>(model_, token_count_, capacity);
  }

  /// Activations come and go with each call, so there is no scratch to report.
  [[nodiscard]] MemoryNeeds memory() const override {
    const StateSizes sizes(model_.shape);
    const std::size_t outputs = model_.head.rows + model_.head.columns;
    MemoryNeeds needs{
        .per_sequence = (sizes.deltanet_layers * (sizes.recurrent + sizes.history) + outputs) * sizeof(float),
        .per_token = sizes.kv_planes * sizes.kv_row * sizeof(float)};
    for (const Tensor* tensor : tensors_of(model_)) needs.weights += bytes_of(tensor->type, tensor->size());
    return needs;
  }

  std::vector<std::exception_ptr> append(std::span<const Addition> additions) override {
    std::vector<std::exception_ptr> failures(additions.size());
    for (std::size_t i = 0; i < additions.size(); ++i) {
      try {
        additions[i].sequence->append(additions[i].ids);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    }
    return failures;
  }

  std::vector<std::vector<float>> read(const SequenceState& prefix, std::span<const Ids> continuations,
                                       Reading reading) override {
    std::vector<std::vector<float>> results;
    for (const Ids ids : continuations) {
      CpuSequence fork(dynamic_cast<const CpuSequence&>(prefix), prefix.length() + ids.size());
      results.push_back(fork.read(ids, reading));
    }
    return results;
  }

  std::vector<Drawn> draw(std::span<const Draw> draws) override {
    std::vector<Drawn> drawn;
    for (const auto& [sequence, sampler] : draws) {
      drawn.push_back(sampler->draw(sequence->logits(), sequence->length()));
    }
    return drawn;
  }

 private:
  Checkpoint model_;
  int token_count_;
};

}  // namespace
}  // namespace reference

std::unique_ptr<Backend> make_cpu_backend(Checkpoint checkpoint, int token_count) {
  return std::make_unique<reference::CpuBackend>(std::move(checkpoint), token_count);
}

}  // namespace deltatune
