#include "runtime/engine/device_sequence.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

class DeviceSequence final : public SequenceState {
 public:
  /// The caller has the turn.
  DeviceSequence(Runner& runner, int capacity, void* stream)
      : runner_(runner),
        capacity_(capacity),
        stream_(stream),
        memory_(runner.device(), runner.shape(), capacity) {}

  void append(std::span<const std::int32_t> ids) override { run(ids, nullptr); }

  std::vector<float> score(std::span<const std::int32_t> ids) override {
    std::vector<float> scores;
    run(ids, &scores);
    return scores;
  }

  [[nodiscard]] int length() const override { return length_; }
  [[nodiscard]] std::int32_t best_token() const override { return best_token_; }
  [[nodiscard]] StateAddresses addresses() const override { return memory_.addresses(); }

  [[nodiscard]] std::vector<float> logits() const override {
    const Runner::Turn turn(runner_, stream_);
    return memory_.logits();
  }

  [[nodiscard]] std::vector<float> hidden() const override {
    const Runner::Turn turn(runner_, stream_);
    return memory_.hidden();
  }

  [[nodiscard]] Snapshot snapshot() const override {
    const Runner::Turn turn(runner_, stream_);
    return memory_.download(length_);
  }

  void reset() override {
    const Runner::Turn turn(runner_, stream_);
    memory_.forget();
    runner_.device().synchronize();
    length_ = 0;
  }

  void restore(const Snapshot& snapshot) override {
    const Runner::Turn turn(runner_, stream_);
    memory_.upload(snapshot);
    runner_.device().synchronize();
    length_ = snapshot.length;
    if (length_ == 0) return;
    const auto logits = snapshot.logits.begin();
    best_token_ =
        static_cast<std::int32_t>(std::max_element(logits, logits + runner_.token_count()) - logits);
  }

  [[nodiscard]] std::unique_ptr<SequenceState> fork() const override {
    const Runner::Turn turn(runner_, stream_);
    runner_.make_room(capacity_);
    auto twin = std::make_unique<DeviceSequence>(runner_, capacity_, stream_);
    twin->memory_.copy_from(memory_, length_);
    twin->length_ = length_;
    twin->best_token_ = best_token_;
    runner_.device().synchronize();
    return twin;
  }

 private:
  void run(std::span<const std::int32_t> ids, std::vector<float>* scores) {
    const Runner::Turn turn(runner_, stream_);
    const std::optional<std::int32_t> best = runner_.run(memory_, length_, ids, scores);
    if (!best || (scores != nullptr && !std::all_of(scores->begin(), scores->end(),
                                                    [](float score) { return std::isfinite(score); }))) {
      fail();
    }
    best_token_ = best.value_or(0);
    length_ += static_cast<int>(ids.size());
  }

  [[noreturn]] void fail() {
    memory_.clear();  // Kernels count on a finite cache.
    runner_.device().synchronize();
    length_ = 0;
    const Target& target = runner_.device().info().target;
    if (target.half_type() == DataType::f16) {
      throw unavailable(
          "the logits are not finite: this model and prompt overflow the F16 that sm_{} computes in; use a "
          "card from sm_80 on, or --device cpu",
          target.sm);
    }
    throw bad_input("the logits are not finite; check the checkpoint's weights for NaN and infinity");
  }

  Runner& runner_;
  int capacity_;
  void* stream_;
  StateMemory memory_;
  int length_ = 0;
  std::int32_t best_token_ = 0;
};

}  // namespace

std::unique_ptr<SequenceState> start_sequence(Runner& runner, int capacity, void* stream) {
  const Runner::Turn turn(runner, stream);
  runner.make_room(capacity);
  auto sequence = std::make_unique<DeviceSequence>(runner, capacity, stream);
  runner.device().synchronize();
  return sequence;
}

}  // namespace deltatune
