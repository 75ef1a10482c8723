#include "runtime/cache/slab_allocator.hpp"

#include <algorithm>

namespace deltatune {

/// From the oldest slab that has one, so that the later slabs run empty and can be freed.
Buffer SlabAllocator::take() {
  const std::lock_guard lock(mutex_);
  const auto slab = std::ranges::find_if(slabs_, [](const Slab& each) { return !each.free.empty(); });
  if (slab == slabs_.end()) return nullptr;
  Buffer block(slab->free.back(), [this, slab](std::byte* freed) { give_back(slab, freed); });
  slab->free.pop_back();
  ++blocks_in_use_;
  return block;
}

void SlabAllocator::add_slab(Buffer memory, std::size_t blocks) {
  Slab slab{std::move(memory), blocks, {}};
  for (std::size_t i = blocks; i > 0; --i) slab.free.push_back(slab.memory.get() + (i - 1) * block_bytes_);
  const std::lock_guard lock(mutex_);
  slabs_.push_back(std::move(slab));
  blocks_held_ += blocks;
}

void SlabAllocator::give_back(std::list<Slab>::iterator slab, std::byte* block) {
  const std::lock_guard lock(mutex_);
  slab->free.push_back(block);
  --blocks_in_use_;
  if (!slab->is_empty() || (blocks_held_ - blocks_in_use_) * block_bytes_ <= idle_limit_) return;
  blocks_held_ -= slab->blocks;
  slabs_.erase(slab);
}

void SlabAllocator::free_empty_slabs() {
  const std::lock_guard lock(mutex_);
  slabs_.remove_if([&](const Slab& slab) {
    if (slab.is_empty()) blocks_held_ -= slab.blocks;
    return slab.is_empty();
  });
}

SlabAllocator::Usage SlabAllocator::usage() const {
  const std::lock_guard lock(mutex_);
  return {blocks_in_use_, blocks_in_use_ * block_bytes_, blocks_held_ * block_bytes_};
}

}  // namespace deltatune
