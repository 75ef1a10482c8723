// The card's cache of experts that live in host memory. Kernels keep it (kernels/moe/admit_experts.cuh); the
// host only sizes it.
#pragma once

#include "deltatune/experts.hpp"
#include "runtime/device/device.hpp"
#include "runtime/ops/operands.hpp"

namespace deltatune {

/// What follows from a model's shape, MTP block included.
struct ExpertSizes {
  explicit ExpertSizes(const ModelShape& shape);

  /// The slots that a cache may have with that many bytes for them, the fewest included.
  [[nodiscard]] int slots_in(std::size_t bytes) const;
  [[nodiscard]] std::size_t directory_bytes() const;

  int per_layer = 0;  ///< The directory's entries: the routed experts and the shared one.
  int entries = 0;
  int count = 0;         ///< Of all layers, with the shared ones that run among them.
  int fewest_slots = 0;  ///< For one token.
  std::size_t slot_bytes = 0;
  std::size_t bytes = 0;  ///< Of all experts.
};

/// One cache serves all layers, and all engines on the same weights. Use it under the device's lock.
class ExpertCache {
 public:
  /// It starts with the fewest slots.
  ExpertCache(Device& device, const ModelShape& shape);

  /// Its address never changes.
  [[nodiscard]] const ExpertCacheView& view() const { return view_; }
  [[nodiscard]] const ExpertSizes& sizes() const { return sizes_; }
  [[nodiscard]] int slots() const { return view_.directory.slots; }

  /// What shrinking could free.
  [[nodiscard]] std::size_t spare_bytes() const;

  /// Call it before a pass. The result changes with each new size, which voids all that was recorded with the
  /// last.
  [[nodiscard]] int prepare();

  /// A new size empties the cache. If the memory cannot be had, it has no slots until `prepare`.
  void resize(int slots);

  /// By an eighth. False if it has no more than `floor` slots.
  bool shrink(int floor);

  /// Takes the free memory but for `keep_free` bytes, if that is worth emptying the cache for.
  void grow(std::size_t keep_free);

  [[nodiscard]] ExpertStatistics statistics() const;

 private:
  Device& device_;
  ExpertSizes sizes_;
  Buffer directory_, slots_;
  ExpertCacheView view_;
  int generation_ = 0;
};

}  // namespace deltatune
