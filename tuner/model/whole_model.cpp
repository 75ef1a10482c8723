#include "tuner/model/whole_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/engine/memory_budget.hpp"
#include "runtime/engine/weights.hpp"
#include "runtime/support/rounding.hpp"
#include "tuner/measure/timing.hpp"
#include "tuner/workloads/device_data.hpp"
#include "tuner/workloads/oracles.hpp"

namespace deltatune {
namespace {

/// BF16 rounding alone puts two correct plans about 0.03 apart, and up to 0.057 for 32 layers of weights that
/// amplify it. So of a deeper model than this only the typical layers are checked.
constexpr double logit_tolerance = 0.06;
constexpr std::size_t most_checked_layers = 24;

/// Rounding to FP8 moves the logits of three layers by up to 0.06 and those of eight by up to 0.18, and any
/// two plans round differently. So only the typical layers are checked. A fault gives an error near 1.
constexpr double fp8_logit_tolerance = 0.25;

/// Some layers of a model, on the card.
struct Excerpt {
  Excerpt(const DeviceWeights& all, const Plan& plan, const std::vector<int>& layers)
      : weights(std::make_shared<DeviceWeights>(with_layers(all, layers))),
        defaults(with_layers(plan.shape(), layers), plan.target(), {}, plan.settings()) {}

  [[nodiscard]] std::size_t depth() const { return defaults.shape().layers.size(); }

  std::shared_ptr<const DeviceWeights> weights;
  Plan defaults;
};

/// One engine, and sequences that each hold the context.
class TimedPass {
 public:
  TimedPass(TunedChoices choices, std::unique_ptr<Backend> engine, std::span<const std::int32_t> ids,
            const Key& size)
      : choices_(std::move(choices)),
        engine_(std::move(engine)),
        size_(size),
        ids_(ids),
        runs_at_a_time_(size.sequences > 1 ? steps_between_forks : 1) {}

  /// Gives the milliseconds that the new tokens took.
  double run() {
    if (runs_left_ == 0) rewind();
    --runs_left_;
    const auto start = Clock::now();
    engine_->forward(batch_);
    throw_first_failure(batch_);
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }

  /// Of each sequence.
  std::vector<std::vector<float>> logits() {
    runs_left_ = 0;
    run();
    std::vector<std::vector<float>> all;
    for (const auto& sequence : sequences_) all.push_back(sequence->logits());
    return all;
  }

  [[nodiscard]] const TunedChoices& choices() const { return choices_; }
  [[nodiscard]] MemoryNeeds memory() const { return engine_->memory(); }

 private:
  /// Forking many sequences takes much longer than a decode step, and this few steps barely lengthen the
  /// context.
  static constexpr int steps_between_forks = 16;

  void rewind() {
    const int capacity = size_.context + runs_at_a_time_ * size_.tokens;
    if (size_.context == 0 && !sequences_.empty()) {
      for (const auto& sequence : sequences_) sequence->reset();
    } else {
      sequences_.clear();
      batch_.clear();
      for (int i = 0; i < size_.sequences; ++i) {
        sequences_.push_back(size_.context == 0 ? engine_->start(capacity, nullptr) : fork_context(capacity));
        batch_.push_back(
            {sequences_.back().get(), ids_.subspan(size_.context + i * size_.tokens, size_.tokens)});
      }
    }
    runs_left_ = runs_at_a_time_;
  }

  std::unique_ptr<SequenceState> fork_context(int capacity) {
    if (!context_) {
      auto context = engine_->start(capacity, nullptr);
      context->append(ids_.first(size_.context));
      context_ = std::move(context);
    }
    auto fork = context_->fork(capacity);
    // Give each fork its own KV cache. A shared one would be served from L2.
    if (size_.sequences > 1) fork->unshare();
    return fork;
  }

  TunedChoices choices_;
  std::unique_ptr<Backend> engine_;
  Key size_;
  std::span<const std::int32_t> ids_;
  int runs_at_a_time_;
  int runs_left_ = 0;
  std::unique_ptr<SequenceState> context_;
  std::vector<std::unique_ptr<SequenceState>> sequences_;
  std::vector<BatchEntry> batch_;
};

double logit_distance(const std::vector<float>& logits, const std::vector<float>& expected) {
  double difference = 0, norm = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double error = double{logits.at(i)} - expected[i];
    difference += error * error;
    norm += double{expected[i]} * expected[i];
  }
  return std::sqrt(difference / norm);
}

class WholeModel : public ModelExperiment {
 public:
  /// Runs no pass, so that a plan that fails is never mistaken for one that does not fit in memory.
  WholeModel(Device& device, Excerpt timed, Excerpt checked, const ModelSubject& subject)
      : device_(device),
        timed_(std::move(timed)),
        checked_(std::move(checked)),
        size_(subject.key),
        baseline_(subject.baseline),
        ids_(random_ids(size_.context + size_.sequences * size_.tokens, timed_.defaults.shape().vocabulary)) {
    // Check for room for a second engine, and for both engines' sequences and the parent they are forked
    // from.
    MemoryNeeds rest = pass_for(baseline_)->memory();
    const int sequences = 2 * (size_.sequences + (size_.context > 0 ? 1 : 0));
    const int caches = size_.sequences > 1 ? sequences : 2;
    rest.per_sequence *= sequences;
    room_for_scratch(device_, {rest, caches * (size_.context + size_.tokens), rest.weights});
  }

  Outcome check_choices(const TunedChoices& trial_config) override {
    if (expected_.empty()) expected_ = logits_of(baseline_);
    const std::vector<std::vector<float>> logits = logits_of(trial_config);
    Outcome outcome{.tolerance =
                        checked_.defaults.may_multiply_in_fp8() ? fp8_logit_tolerance : logit_tolerance};
    for (std::size_t i = 0; i < logits.size(); ++i) {
      outcome.error = oracle::worse(outcome.error, logit_distance(logits[i], expected_[i]));
      const std::string_view bits(reinterpret_cast<const char*>(logits[i].data()),
                                  std::span(logits[i]).size_bytes());
      outcome.digest = 31 * outcome.digest + std::hash<std::string_view>()(bits);
    }
    return outcome;
  }

  Stopwatch time_choices(const TunedChoices& trial_config) override {
    return [pass = pass_for(trial_config)] { return pass->run(); };
  }

 private:
  std::vector<std::vector<float>> logits_of(const TunedChoices& choices) {
    if (checked_.depth() == timed_.depth()) return pass_for(choices)->logits();
    earlier_ = nullptr;  // The card may have room for only two engines.
    return make_pass(checked_, choices)->logits();
  }

  /// Caches the last two engines: the next comparison reuses one of them.
  std::shared_ptr<TimedPass> pass_for(const TunedChoices& choices) {
    if (latest_ && latest_->choices() == choices) return latest_;
    if (!earlier_ || earlier_->choices() != choices) {
      earlier_ = nullptr;
      earlier_ = make_pass(timed_, choices);
    }
    std::swap(earlier_, latest_);
    return latest_;
  }

  std::shared_ptr<TimedPass> make_pass(const Excerpt& model, const TunedChoices& choices) {
    // Scratch for longer prefill chunks than are timed would only crowd a small card.
    const int needed = power_of_two_from(std::max(size_.tokens, 1024));
    const EngineOptions options{.slice_limit = needed, .may_shorten_slices = false};
    return std::make_shared<TimedPass>(
        choices, make_engine(device_, model.weights, model.defaults.with(choices), options), ids_, size_);
  }

  Device& device_;
  Excerpt timed_, checked_;
  Key size_;
  TunedChoices baseline_;
  std::vector<std::int32_t> ids_;
  std::shared_ptr<TimedPass> earlier_, latest_;
  std::vector<std::vector<float>> expected_;
};

}  // namespace

std::vector<int> layers_to_time(const ModelShape& shape, int tokens) {
  // The MLPs' share of about 60 ms on an H200. The 0.8B shape stays below it at any length that is tuned.
  constexpr double most_multiplications = 1e13;
  const int width = shape.mlp + shape.experts_per_token * shape.expert_width;
  if (3.0 * shape.hidden * width * static_cast<double>(shape.layers.size()) * tokens > most_multiplications)
    return typical_layers(shape);
  std::vector<int> all(shape.layers.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::unique_ptr<ModelExperiment> set_up_whole_model(Device& device, const DeviceWeights& weights,
                                                    const Plan& defaults, const ModelSubject& subject) {
  const std::vector<int> layers = layers_to_time(defaults.shape(), subject.key.tokens + subject.key.context);
  const Excerpt timed(weights, defaults, layers);
  const bool is_deep = layers.size() > most_checked_layers || defaults.may_multiply_in_fp8();
  return std::make_unique<WholeModel>(
      device, timed, is_deep ? Excerpt(weights, defaults, typical_layers(defaults.shape())) : timed, subject);
}

}  // namespace deltatune
