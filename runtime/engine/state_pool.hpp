#pragma once

#include <map>
#include <mutex>

#include "runtime/device/device.hpp"

namespace deltatune {

/// Keeps the memory of freed sequences for the next ones, as allocating is slow and freeing stalls the card.
/// It must outlive its buffers, which any thread may free.
class StatePool {
 public:
  /// Kept apart, so that a cache holds nothing but zeros and finite Halves.
  enum class Use { fixed_state, cache };

  explicit StatePool(Device& device) : device_(device) {}

  [[nodiscard]] Device& device() const { return device_; }

  /// Fresh memory is zero. Other memory holds what its last owner left.
  Buffer take(Use use, std::size_t bytes);

  [[nodiscard]] bool has_idle(Use use, std::size_t bytes) const;
  [[nodiscard]] std::size_t idle_bytes() const;
  [[nodiscard]] bool is_in_use() const;
  void free_idle();

 private:
  using Idle = std::multimap<std::pair<Use, std::size_t>, Buffer>;

  [[nodiscard]] Idle::const_iterator find_idle(Use use, std::size_t bytes) const;
  void give_back(Idle::node_type node);

  Device& device_;
  mutable std::mutex mutex_;
  Idle idle_;
  std::size_t idle_bytes_ = 0;
  int in_use_ = 0;
};

}  // namespace deltatune
