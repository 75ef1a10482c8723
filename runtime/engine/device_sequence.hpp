#pragma once

#include "runtime/engine/runner.hpp"
#include "runtime/engine/state_transfer.hpp"

namespace deltatune {

class DeviceSequence final : public SequenceState {
 public:
  static std::unique_ptr<DeviceSequence> start(Runner& runner, int capacity, void* stream);

  /// As Backend's calls of the same names.
  static std::vector<std::exception_ptr> append_all(std::span<const Addition> additions);
  [[nodiscard]] std::vector<std::vector<float>> read(std::span<const Ids> continuations,
                                                     Reading reading) const;

  DeviceSequence(Runner& runner, StateMemory memory, int capacity, void* stream);

  void append(Ids ids) override { run(ids, {}); }
  std::vector<float> score(Ids ids) override { return run(ids, Reading::scores); }

  [[nodiscard]] int length() const override { return length_; }
  [[nodiscard]] Token best_token() const override { return best_token_; }
  [[nodiscard]] std::vector<float> logits() const override;
  [[nodiscard]] std::vector<float> hidden() const override;
  [[nodiscard]] const float* logits_on_device() const { return memory_.step(0, length_).logits; }

  void reset() override;
  [[nodiscard]] std::unique_ptr<SequenceState> fork(int capacity) const override { return forked(capacity); }
  void set_capacity(int capacity) override;
  [[nodiscard]] Snapshot snapshot() const override;
  void restore(const Snapshot& snapshot) override;
  [[nodiscard]] StateAddresses addresses() const override;

  [[nodiscard]] Turns::Turn turn() const { return runner_.turns().take(stream_); }

 private:
  [[nodiscard]] std::unique_ptr<DeviceSequence> forked(int capacity) const;
  std::vector<float> run(Ids ids, std::optional<Reading> reading);

  // The caller of the next three has the turn.

  /// Takes over the outcome of a job that appended to this sequence, or throws.
  void finish(Job& job, std::optional<Reading> reading);
  void move_cache(int first, int length, int capacity) const;
  void make_cache_rewritable();

  [[nodiscard]] TakeTurn turns() const {
    return [this] { return turn(); };
  }
  [[nodiscard]] DataType half_type() const { return runner_.device().info().target.half_type(); }

  Runner& runner_;
  mutable StateMemory memory_;  ///< Taking a copy of a shared cache changes nothing that a caller can see.
  int capacity_;
  void* stream_;
  int length_ = 0;
  Token best_token_ = 0;
};

}  // namespace deltatune
