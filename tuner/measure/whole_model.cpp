#include "tuner/measure/whole_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/engine/room.hpp"
#include "runtime/engine/weights.hpp"
#include "tuner/measure/timing.hpp"
#include "tuner/workloads/device_data.hpp"

namespace deltatune {
namespace {

/// BF16 rounding alone puts two correct plans about 0.03 apart.
constexpr double logit_tolerance = 0.06;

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

class WholeModel : public Experiment {
 public:
  WholeModel(Device& device, DeviceWeights weights, Plan defaults, const Key& size)
      : device_(device),
        weights_(std::make_shared<DeviceWeights>(std::move(weights))),
        defaults_(std::move(defaults)),
        context_(size.context),
        ids_(random_ids(size.context + size.tokens, defaults_.shape().vocabulary)) {
    const auto by_default = pass_for({});
    expected_ = by_default->logits();
    MemoryNeeds second = by_default->memory();
    second.per_sequence *= 2;
    room_for_scratch(device_, {second, 2 * static_cast<int>(ids_.size()), second.weights});
  }

  Outcome check(const TunedChoices& entrant) override {
    const std::vector<float> logits = pass_for(entrant)->logits();
    double difference = 0, norm = 0;
    for (std::size_t i = 0; i < expected_.size(); ++i) {
      difference += std::pow(double{logits.at(i)} - expected_[i], 2);
      norm += std::pow(double{expected_[i]}, 2);
    }
    const std::string_view bits(reinterpret_cast<const char*>(logits.data()), logits.size() * sizeof(float));
    return {std::sqrt(difference / norm), logit_tolerance, std::hash<std::string_view>()(bits)};
  }

  Stopwatch stopwatch(const TunedChoices& entrant) override {
    return [pass = pass_for(entrant)] { return pass->run(); };
  }

 private:
  /// Keeps the last two: one of them is the holder in the next comparison.
  std::shared_ptr<TimedPass> pass_for(const TunedChoices& choices) {
    if (latest_ && latest_->choices() == choices) return latest_;
    if (!earlier_ || earlier_->choices() != choices) {
      earlier_ = nullptr;
      auto engine = make_engine(device_, weights_, defaults_.with(choices), {.may_shorten_slices = false});
      earlier_ = std::make_shared<TimedPass>(choices, std::move(engine), ids_, context_);
    }
    std::swap(earlier_, latest_);
    return latest_;
  }

  Device& device_;
  std::shared_ptr<const DeviceWeights> weights_;
  Plan defaults_;
  int context_;
  std::vector<std::int32_t> ids_;
  std::vector<float> expected_;
  std::shared_ptr<TimedPass> earlier_, latest_;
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

std::unique_ptr<Experiment> set_up_whole_model(Device& device, const DeviceWeights& weights,
                                               const Plan& defaults, const Key& size) {
  const std::vector<int> layers = layers_to_time(defaults.shape(), size.tokens + size.context);
  Plan plan(with_layers(defaults.shape(), layers), defaults.target(), {}, defaults.settings());
  return std::make_unique<WholeModel>(device, with_layers(weights, layers), std::move(plan), size);
}

}  // namespace deltatune
