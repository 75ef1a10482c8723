#pragma once

#include "runtime/engine/memory_budget.hpp"
#include "runtime/engine/weights.hpp"

namespace deltatune {

/// An engine's policy for the size of the cache of experts: it has what the scratch and the sequences leave.
/// With no cache, or one that the engine may not resize, nothing happens.
class ExpertRoom {
 public:
  /// It empties the cache, to make room for the engine's scratch.
  ExpertRoom(const Device& device, const DeviceWeights& weights, const ModelShape& shape, bool may_resize)
      : cache_(weights.expert_cache),
        resizes_(cache_ && may_resize),
        count_(shape.experts > 0 ? ExpertSizes(shape).count : 0),
        keep_free_(room_beside_experts(device.info().total_memory)) {
    if (resizes_) cache_->resize(cache_->sizes().fewest_slots);
  }

  void take_free_memory() const {
    if (resizes_) cache_->grow(keep_free_);
  }

  /// Both are false if there is no more to give. With less than a layer's experts, a prompt takes them in
  /// rounds.
  [[nodiscard]] bool shrink_to_a_layer() const {
    return resizes_ && cache_->shrink(cache_->sizes().per_layer);
  }
  [[nodiscard]] bool shrink() const { return resizes_ && cache_->shrink(cache_->sizes().fewest_slots); }

  [[nodiscard]] std::size_t spare_bytes() const { return resizes_ ? cache_->spare_bytes() : 0; }
  [[nodiscard]] ExpertStatistics statistics() const {
    return cache_ ? cache_->statistics() : ExpertStatistics{count_, count_};
  }

 private:
  std::shared_ptr<ExpertCache> cache_;
  bool resizes_;
  int count_;
  std::size_t keep_free_;
};

}  // namespace deltatune
