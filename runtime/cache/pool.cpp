#include "runtime/cache/pool.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace deltatune {
namespace {

constexpr std::size_t largest_slab = 128 << 20;

/// Small enough that slabs which a few blocks keep alive waste little of the device.
std::size_t slab_bytes_for(std::size_t total) { return std::min(total / 256, largest_slab); }

/// The rest of the device is the application's again.
std::size_t idle_limit_for(std::size_t total) { return total / 16; }

}  // namespace

CachePool::CachePool(Memory& memory, const CacheLayout& layout, std::size_t total, std::size_t headroom,
                     std::size_t log_bytes_per_row)
    : memory_(memory),
      layout_(layout),
      slab_bytes_(slab_bytes_for(total)),
      headroom_(headroom),
      pages_(std::max<std::size_t>(layout.page_bytes(), 512), idle_limit_for(total)),  // It may have no rows.
      states_(layout.state_bytes(), idle_limit_for(total)),
      rounds_(Round::bytes_for(layout, log_bytes_per_row), idle_limit_for(total)) {}

DeviceLock CachePool::lock(void* stream) {
  // The next thread in line holds `queue_`, so one that comes straight back cannot overtake it.
  const std::lock_guard in_line(queue_);
  return {memory_, std::unique_lock(device_), stream};
}

void CachePool::with_room(void* stream, const std::function<void(const DeviceLock&)>& work, Need need) {
  while (true) {
    try {
      const DeviceLock device = lock(stream);
      work(device);
      // Other streams wait for the device's own, but not for a caller's.
      if (stream != nullptr) device->synchronize();
      return;
    } catch (const OutOfMemory&) {
      if (evict_prefix && evict_prefix()) continue;
      if (need == Need::optional || !shorten_slices || !shorten_slices()) throw;
    }
  }
}

std::shared_ptr<Page> CachePool::take_page(const DeviceLock& device) {
  return std::make_shared<Page>(Page{take(device, pages_)});
}

Buffer CachePool::allocate(const DeviceLock& device, std::size_t bytes) {
  room_for(device, bytes);
  return device->allocate_zeroed(bytes);
}

void CachePool::free_idle() {
  pages_.free_empty_slabs();
  states_.free_empty_slabs();
  rounds_.free_empty_slabs();
}

Buffer CachePool::take(const DeviceLock& device, SlabAllocator& allocator) {
  if (Buffer block = allocator.take()) return block;
  const std::size_t bytes = allocator.block_bytes();
  std::size_t blocks = std::max<std::size_t>(std::min(room_for(device, bytes), slab_bytes_) / bytes, 1);
  // The driver rounds up to 2 MiB, which four pages of any released model fill exactly at 16 bits.
  if (blocks > 4) blocks -= blocks % 4;
  allocator.add_slab(device->allocate_zeroed(blocks * bytes), blocks);
  return take(device, allocator);
}

std::size_t CachePool::room_for(const DeviceLock& device, std::size_t bytes) {
  const auto measure = [&] { return std::max(device->free_memory(), headroom_) - headroom_; };
  if (const std::size_t room = measure(); room >= bytes) return room;
  free_idle();
  const std::size_t room = measure();
  if (room >= bytes) return room;
  throw OutOfMemory(fmt::format(
      "not enough memory: sequences take {} MiB, and {} more bytes are needed where {} are free; free some "
      "sequences, or ask for fewer tokens{}",
      bytes_in_use() >> 20, bytes, room,
      layout_.kv_format.type ? "; with the setting kv_bits=8 each takes less" : ""));
}

}  // namespace deltatune
