#pragma once

#include <list>
#include <mutex>
#include <vector>

#include "runtime/device/memory.hpp"

namespace deltatune {

/// Hands out blocks of one size from larger allocations, as allocating on a card is slow and freeing stalls
/// it. Any thread may use it. It must outlive its blocks.
class SlabAllocator {
 public:
  /// Empty slabs are kept for later, up to `idle_limit` bytes.
  SlabAllocator(std::size_t block_bytes, std::size_t idle_limit)
      : block_bytes_(block_bytes), idle_limit_(idle_limit) {}

  [[nodiscard]] std::size_t block_bytes() const { return block_bytes_; }

  /// Null if no block is free. A block holds what its last owner left.
  [[nodiscard]] Buffer take();
  void add_slab(Buffer memory, std::size_t blocks);
  void free_empty_slabs();

  struct Usage {
    std::size_t blocks_in_use = 0, bytes_in_use = 0;
    std::size_t bytes_held = 0;  ///< Free blocks included.
  };
  [[nodiscard]] Usage usage() const;

 private:
  struct Slab {
    [[nodiscard]] bool is_empty() const { return free.size() == blocks; }

    Buffer memory;
    std::size_t blocks;
    std::vector<std::byte*> free;
  };

  void give_back(std::list<Slab>::iterator slab, std::byte* block);

  const std::size_t block_bytes_, idle_limit_;
  mutable std::mutex mutex_;
  std::list<Slab> slabs_;
  std::size_t blocks_held_ = 0, blocks_in_use_ = 0;
};

}  // namespace deltatune
