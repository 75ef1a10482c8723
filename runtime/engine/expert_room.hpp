#pragma once

#include <mutex>

#include "runtime/engine/weights.hpp"

namespace deltatune {

/// An engine's policy for the size of the cache of experts: it has what the scratch and the sequences leave.
/// With no cache, or one that the engine may not resize, nothing happens. All but `statistics` need the
/// device's lock.
class ExpertRoom {
 public:
  /// It empties the cache, to make room for the engine's scratch.
  ExpertRoom(const Device& device, const DeviceWeights& weights, const ModelShape& shape, bool may_resize);

  void take_free_memory();

  /// Both are false if there is no more to give. With less than a layer's experts, a prompt takes them in
  /// rounds.
  [[nodiscard]] bool shrink_to_a_layer() { return cache_ && shrink_to(cache_->sizes().per_layer); }
  [[nodiscard]] bool shrink() { return cache_ && shrink_to(cache_->sizes().fewest_slots); }

  [[nodiscard]] std::size_t spare_bytes() const { return resizes_ ? cache_->spare_bytes() : 0; }

  /// Reads the card's counters, so that `statistics` need not wait for a pass.
  void update_statistics();
  [[nodiscard]] ExpertStatistics statistics() const;

 private:
  bool shrink_to(int floor);

  std::shared_ptr<ExpertCache> cache_;
  bool resizes_;
  std::size_t keep_free_;
  mutable std::mutex statistics_mutex_;
  ExpertStatistics statistics_;
};

}  // namespace deltatune
