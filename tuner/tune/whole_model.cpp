#include "tuner/tune/whole_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/engine/room.hpp"
#include "runtime/engine/weights.hpp"
#include "runtime/support/rounding.hpp"
#include "tuner/measure/timing.hpp"
#include "tuner/workloads/device_data.hpp"

namespace deltatune {
namespace {

/// BF16 rounding alone puts two correct plans of this many layers about 0.03 apart, and those of 64 layers up
/// to 0.08. So of a deeper model only the typical layers are checked.
constexpr double logit_tolerance = 0.06;
constexpr std::size_t most_checked_layers = 24;

/// Some layers of a model, on the card.
struct Excerpt {
  Excerpt(const DeviceWeights& all, const Plan& plan, const std::vector<int>& layers)
      : weights(std::make_shared<DeviceWeights>(with_layers(all, layers))),
        defaults(with_layers(plan.shape(), layers), plan.target(), {}, plan.settings()) {}

  [[nodiscard]] std::size_t depth() const { return defaults.shape().layers.size(); }

  std::shared_ptr<const DeviceWeights> weights;
  Plan defaults;
};

/// One engine, and a sequence that holds the context.
class TimedPass {
 public:
  TimedPass(TunedChoices choices, std::unique_ptr<Backend> engine, std::span<const std::int32_t> ids,
            int context)
      : choices_(std::move(choices)),
        engine_(std::move(engine)),
        new_ids_(ids.subspan(context)),
        sequence_(engine_->start(static_cast<int>(ids.size()), nullptr)) {
    if (context == 0) return;
    sequence_->append(ids.first(context));
    context_ = std::move(sequence_);
  }

  /// Gives the milliseconds that the new tokens took.
  double run() {
    if (context_) {
      sequence_ = nullptr;
      sequence_ = context_->fork(context_->length() + static_cast<int>(new_ids_.size()));
    } else {
      sequence_->reset();
    }
    const auto start = Clock::now();
    sequence_->append(new_ids_);
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }

  std::vector<float> logits() {
    run();
    return sequence_->logits();
  }

  [[nodiscard]] const TunedChoices& choices() const { return choices_; }
  [[nodiscard]] MemoryNeeds memory() const { return engine_->memory(); }

 private:
  TunedChoices choices_;
  std::unique_ptr<Backend> engine_;
  std::span<const std::int32_t> new_ids_;
  std::unique_ptr<SequenceState> sequence_, context_;
};

class WholeModel : public ModelExperiment {
 public:
  WholeModel(Device& device, Excerpt timed, Excerpt checked, const Key& size)
      : device_(device),
        timed_(std::move(timed)),
        checked_(std::move(checked)),
        size_(size),
        ids_(random_ids(size.context + size.tokens, timed_.defaults.shape().vocabulary)),
        expected_(logits_of({})) {
    const auto by_default = pass_for({});
    MemoryNeeds second = by_default->memory();
    second.per_sequence *= 2;
    room_for_scratch(device_, {second, 2 * static_cast<int>(ids_.size()), second.weights});
  }

  Outcome check_choices(const TunedChoices& entrant) override {
    const std::vector<float> logits = logits_of(entrant);
    double difference = 0, norm = 0;
    for (std::size_t i = 0; i < expected_.size(); ++i) {
      difference += std::pow(double{logits.at(i)} - expected_[i], 2);
      norm += std::pow(double{expected_[i]}, 2);
    }
    const std::string_view bits(reinterpret_cast<const char*>(logits.data()), logits.size() * sizeof(float));
    return {std::sqrt(difference / norm), logit_tolerance, std::hash<std::string_view>()(bits)};
  }

  Stopwatch time_choices(const TunedChoices& entrant) override {
    return [pass = pass_for(entrant)] { return pass->run(); };
  }

 private:
  std::vector<float> logits_of(const TunedChoices& choices) {
    if (checked_.depth() == timed_.depth()) return pass_for(choices)->logits();
    earlier_ = nullptr;  // There may be room for only two.
    return make_pass(checked_, choices)->logits();
  }

  /// Keeps the last two: one of them is the holder in the next comparison.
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
    // Scratch for longer slices than are timed would only crowd a small card.
    const int needed = power_of_two_from(std::max(size_.tokens, 1024));
    const EngineOptions options{.slice_limit = needed, .may_shorten_slices = false};
    return std::make_shared<TimedPass>(
        choices, make_engine(device_, model.weights, model.defaults.with(choices), options), ids_,
        size_.context);
  }

  Device& device_;
  Excerpt timed_, checked_;
  Key size_;
  std::vector<std::int32_t> ids_;
  std::shared_ptr<TimedPass> earlier_, latest_;
  std::vector<float> expected_;
};

}  // namespace

std::vector<int> layers_to_time(const ModelShape& shape, int tokens) {
  // The MLPs' share of about 60 ms on an H200. The 0.8B shape stays below it at any length that is tuned.
  constexpr double most_multiplications = 1e13;
  if (3.0 * shape.hidden * shape.mlp * static_cast<double>(shape.layers.size()) * tokens >
      most_multiplications)
    return typical_layers(shape);
  std::vector<int> all(shape.layers.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::unique_ptr<ModelExperiment> set_up_whole_model(Device& device, const DeviceWeights& weights,
                                                    const Plan& defaults, const Key& size) {
  const std::vector<int> layers = layers_to_time(defaults.shape(), size.tokens + size.context);
  const Excerpt timed(weights, defaults, layers);
  const bool is_deep = layers.size() > most_checked_layers;
  return std::make_unique<WholeModel>(
      device, timed, is_deep ? Excerpt(weights, defaults, typical_layers(defaults.shape())) : timed, size);
}

}  // namespace deltatune
