#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>

#include "runtime/cache/round.hpp"
#include "runtime/cache/slab_allocator.hpp"

namespace deltatune {

/// The keys and values of consecutive tokens. Sequences and checkpoints with a common prefix share pages.
/// Every row is finite, written or not, as kernels multiply masked values by zero.
struct Page {
  /// As `claimed_rows`: someone may go on writing, or has gone on to the next page.
  static constexpr int all_rows = std::numeric_limits<int>::max();

  Buffer memory;
  int claimed_rows = all_rows;  ///< Nobody reads or writes the rows after these. Guarded by the device lock.
};

/// One thread's use of a device, on that thread's stream.
class DeviceLock {
 public:
  DeviceLock(Memory& memory, std::unique_lock<std::mutex> lock, void* stream)
      : memory_(memory), lock_(std::move(lock)) {
    memory_.use_stream(stream);
  }
  DeviceLock(const DeviceLock&) = delete;
  DeviceLock& operator=(const DeviceLock&) = delete;

  /// The caller's stream may be destroyed before the device is next used.
  ~DeviceLock() { memory_.use_stream(nullptr); }

  Memory* operator->() const { return &memory_; }

 private:
  Memory& memory_;
  std::unique_lock<std::mutex> lock_;
};

/// The KV pages and recurrent states of all of a model's sequences, and the lock on their device. It takes
/// memory as they need it, and must outlive them.
class CachePool {
 public:
  /// `total` is the size of the device, of which the pool leaves `headroom` free. Only the backend knows how
  /// large a row of a Round's log is.
  CachePool(Memory& memory, const CacheLayout& layout, std::size_t total, std::size_t headroom,
            std::size_t log_bytes_per_row = 0);

  [[nodiscard]] const CacheLayout& layout() const { return layout_; }
  [[nodiscard]] DeviceLock lock(void* stream = nullptr);

  /// Whether memory is worth shorter prefill chunks, or only the eviction of cached prefixes.
  enum class Need { required, optional };

  /// Runs `work` under the device lock. While that throws OutOfMemory, frees something and runs it again.
  void with_room(void* stream, const std::function<void(const DeviceLock&)>& work,
                 Need need = Need::required);

  // These throw OutOfMemory.
  [[nodiscard]] std::shared_ptr<Page> take_page(const DeviceLock& device);
  [[nodiscard]] Buffer take_state(const DeviceLock& device) { return take(device, states_); }
  [[nodiscard]] Round take_round(const DeviceLock& device) { return {&layout_, take(device, rounds_)}; }
  [[nodiscard]] Buffer allocate(const DeviceLock& device, std::size_t bytes);

  /// Gives the device back the memory that no sequence uses.
  void free_idle();

  [[nodiscard]] SlabAllocator::Usage pages() const { return pages_.usage(); }
  [[nodiscard]] SlabAllocator::Usage states() const { return states_.usage(); }
  [[nodiscard]] std::size_t bytes_in_use() const {
    return pages().bytes_in_use + states().bytes_in_use + rounds_.usage().bytes_in_use;
  }
  [[nodiscard]] std::size_t bytes_held() const {
    return pages().bytes_held + states().bytes_held + rounds_.usage().bytes_held;
  }

  /// What the slab of one state may hold beside it, and pages cannot have.
  [[nodiscard]] std::size_t slack() const {
    return slab_bytes_ - std::min(slab_bytes_, layout_.state_bytes());
  }

  /// The two ways to free memory, in the order that they are tried. Each is called without the device lock,
  /// and says whether it did anything. They are set before any sequence starts.
  std::function<bool()> evict_prefix, shorten_slices;

 private:
  Buffer take(const DeviceLock& device, SlabAllocator& allocator);

  /// At least `bytes`, or it throws.
  std::size_t room_for(const DeviceLock& device, std::size_t bytes);

  Memory& memory_;
  CacheLayout layout_;
  std::size_t slab_bytes_, headroom_;
  SlabAllocator pages_, states_, rounds_;
  std::mutex queue_, device_;
};

}  // namespace deltatune
