#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "runtime/engine/engine.hpp"
#include "runtime/engine/pass.hpp"
#include "runtime/engine/state_memory.hpp"

namespace deltatune {

/// What all sequences of a model share: its plan, scratch and graphs. One of them has its turn at a time.
class Runner {
 public:
  /// Holds the device, on the sequence's stream.
  class Turn {
   public:
    Turn(Runner& runner, void* stream) : lock_(runner.mutex_), device_(runner.device_) {
      device_.use_stream(stream);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    std::lock_guard<std::mutex> lock_;
    Device& device_;
  };

  Runner(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
         const EngineOptions& options);

  [[nodiscard]] MemoryNeeds memory() const;

  /// Sees that one more sequence fits the card, by shortening the slices for good if need be.
  void make_room(int capacity);

  /// Runs the ids, a slice at a time, and gives the best next token unless a logit is not finite.
  /// `scores`, if given, gets the log-probability of each id but the first.
  std::optional<std::int32_t> run(const StateMemory& state, int position, std::span<const std::int32_t> ids,
                                  std::vector<float>* scores);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const ModelShape& shape() const { return plan_.shape(); }
  [[nodiscard]] int token_count() const { return token_count_; }

 private:
  [[nodiscard]] std::size_t scratch_bytes(int slice) const;
  [[nodiscard]] PassResources place_resources(int slice, Scratch space) const;
  void reserve_scratch();
  void enqueue(const PassForm& form, const PassHeader& header);

  Device& device_;
  std::shared_ptr<const DeviceWeights> weights_;
  Plan plan_;
  int token_count_;
  bool use_graphs_;
  bool may_shorten_slices_;
  int slice_tokens_;
  std::map<int, std::size_t> scratch_by_slice_;
  std::size_t scratch_used_ = 0;
  Buffer scratch_;  ///< Null from when the slices are shortened until the next pass.
  std::optional<PassResources> resources_;
  std::map<PassForm, Replay> graphs_;  ///< Empty for a form that cannot be captured.
  std::mutex mutex_;
};

}  // namespace deltatune
