#include "runtime/engine/expert_cache.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/ops/moe/moe.hpp"

namespace deltatune {
namespace {

using kernels::ExpertDirectory;

/// With room for the largest cache, and no slots yet.
ExpertCacheView lay_out_directory(const ExpertSizes& sizes, Scratch space) {
  const auto take_misses = [&] {
    return kernels::Misses{space.take<int>(1), space.take<int>(sizes.per_layer)};
  };
  return {.directory = {.slot_of = space.take<int>(sizes.entries),
                        .entry_in = space.take<int>(sizes.count),
                        .last_used = space.take<kernels::u64>(sizes.count),
                        .counters = space.take<ExpertDirectory::Counters>(1)},
          .misses = {take_misses(), take_misses()},
          .slot_bytes = sizes.slot_bytes};
}

}  // namespace

ExpertSizes::ExpertSizes(const ModelShape& shape) : per_layer(shape.experts + 1) {
  std::size_t alignment = 1;
  for (int layer = 0; layer < std::ssize(shape.layers) + (shape.mtp ? 1 : 0); ++layer) {
    const ExpertLayout layout(shape, expert_part(shape, layer));
    const kernels::Routing routing = routing_of(shape, is_shared_expert_alike(shape, layer));
    entries += per_layer;
    count += routing.groups();
    fewest_slots = std::max(fewest_slots, routing.picks());
    bytes += routing.groups() * layout.bytes;
    slot_bytes = std::max(slot_bytes, layout.bytes);
    alignment = std::lcm(alignment, layout.alignment);
  }
  slot_bytes = (slot_bytes + alignment - 1) / alignment * alignment;
}

int ExpertSizes::slots_in(std::size_t room) const {
  const int most = std::min(count, ExpertDirectory::most_slots);
  return static_cast<int>(std::clamp<std::size_t>(room / slot_bytes, fewest_slots, most));
}

std::size_t ExpertSizes::directory_bytes() const {
  std::size_t used = 0;
  lay_out_directory(*this, Scratch::unbacked(used));
  return used;
}

ExpertCache::ExpertCache(Device& device, const ModelShape& shape)
    : device_(device), sizes_(shape), directory_(device.allocate_zeroed(sizes_.directory_bytes())) {
  std::size_t used = 0;
  view_ = lay_out_directory(sizes_, {directory_.get(), used});
  device.load(kernels_of_expert_cache(shape));
  resize(sizes_.fewest_slots);
}

std::size_t ExpertCache::spare_bytes() const {
  return std::max(slots() - sizes_.fewest_slots, 0) * sizes_.slot_bytes;
}

int ExpertCache::prepare() {
  if (slots() == 0) resize(sizes_.fewest_slots);
  return generation_;
}

void ExpertCache::resize(int slots) {
  ExpertDirectory& directory = view_.directory;
  if (slots == directory.slots) return;
  ++generation_;
  slots_.reset();
  directory.slots = 0;
  slots_ = device_.allocate(slots * sizes_.slot_bytes);
  view_.first_slot = slots_.get();
  directory.slots = slots;
  device_.fill(directory.slot_of, 0xff, sizes_.entries * sizeof(int));
  device_.fill(directory.entry_in, 0xff, slots * sizeof(int));
  device_.fill(directory.last_used, 0, slots * sizeof(kernels::u64));
}

bool ExpertCache::shrink(int floor) {
  if (slots() <= floor) return false;
  resize(std::max(floor, slots() * 7 / 8));
  return true;
}

void ExpertCache::grow(std::size_t keep_free) {
  const std::size_t room = device_.free_memory() + slots() * sizes_.slot_bytes;
  const int possible = sizes_.slots_in(std::max(room, keep_free) - keep_free);
  if (possible > slots() + slots() / 8) resize(possible);
}

ExpertStatistics ExpertCache::statistics() const {
  ExpertDirectory::Counters counters{};
  device_.download(&counters, view_.directory.counters, sizeof counters);
  return {.experts = sizes_.count, .on_card = slots(), .hits = counters.hits, .misses = counters.misses};
}

}  // namespace deltatune
