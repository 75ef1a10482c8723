#include "tuner/measure/whole_model.hpp"

#include <algorithm>
#include <cmath>

#include "tuner/measure/timing.hpp"
#include "tuner/workloads/device_data.hpp"

namespace deltatune {
namespace {

/// BF16 rounding alone puts two correct plans about 0.03 apart.
constexpr double logit_tolerance = 0.06;

/// One engine, and a sequence that holds the context.
class Pass {
 public:
  Pass(TunedChoices choices, std::unique_ptr<Backend> engine, std::span<const std::int32_t> ids, int context)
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
      sequence_ = context_->fork();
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
  WholeModel(Device& device, std::shared_ptr<const DeviceWeights> weights, Problem problem)
      : device_(device),
        weights_(std::move(weights)),
        problem_(std::move(problem)),
        ids_(random_ids(problem_.key.context + problem_.key.tokens, problem_.shape.vocabulary)) {
    const auto by_default = pass_for({});
    expected_ = by_default->logits();
    const MemoryNeeds needs = by_default->memory();
    const std::size_t bytes = needs.scratch + 2 * (needs.per_sequence + needs.per_token * ids_.size());
    if (const std::size_t free = device_.free_memory(); bytes > free) {
      throw unavailable("comparing two plans needs {} more bytes, and the card has {} free", bytes, free);
    }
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
  std::shared_ptr<Pass> pass_for(const TunedChoices& choices) {
    if (latest_ && latest_->choices() == choices) return latest_;
    if (!earlier_ || earlier_->choices() != choices) {
      earlier_ = nullptr;
      auto engine = make_engine(device_, weights_, Plan(problem_.shape, problem_.target, choices), {});
      earlier_ = std::make_shared<Pass>(choices, std::move(engine), ids_, problem_.key.context);
    }
    std::swap(earlier_, latest_);
    return latest_;
  }

  Device& device_;
  std::shared_ptr<const DeviceWeights> weights_;
  Problem problem_;
  std::vector<std::int32_t> ids_;
  std::vector<float> expected_;
  std::shared_ptr<Pass> earlier_, latest_;
};

}  // namespace

std::unique_ptr<Experiment> set_up_whole_model(Device& device, std::shared_ptr<const DeviceWeights> weights,
                                               const Problem& problem) {
  return std::make_unique<WholeModel>(device, std::move(weights), problem);
}

}  // namespace deltatune
