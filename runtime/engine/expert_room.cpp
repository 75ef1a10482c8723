#include "runtime/engine/expert_room.hpp"

#include "runtime/engine/memory_budget.hpp"

namespace deltatune {

ExpertRoom::ExpertRoom(const Device& device, const DeviceWeights& weights, const ModelShape& shape,
                       bool may_resize)
    : cache_(weights.expert_cache),
      resizes_(cache_ && may_resize),
      keep_free_(room_beside_experts(device.info().total_memory)) {
  if (shape.experts > 0) statistics_.experts = statistics_.on_card = ExpertSizes(shape).count;
  if (resizes_) cache_->resize(cache_->sizes().fewest_slots);
}

void ExpertRoom::take_free_memory() {
  if (resizes_) cache_->grow(keep_free_);
  update_statistics();
}

bool ExpertRoom::shrink_to(int floor) {
  if (!resizes_ || !cache_->shrink(floor)) return false;
  update_statistics();
  return true;
}

void ExpertRoom::update_statistics() {
  if (!cache_) return;
  const ExpertStatistics latest = cache_->statistics();
  const std::lock_guard lock(statistics_mutex_);
  statistics_ = latest;
}

ExpertStatistics ExpertRoom::statistics() const {
  const std::lock_guard lock(statistics_mutex_);
  return statistics_;
}

}  // namespace deltatune
