#include "runtime/engine/workspace.hpp"

#include <algorithm>
#include <utility>

#include "runtime/engine/pass_form.hpp"
#include "runtime/engine/room.hpp"

namespace deltatune {
namespace {

/// Shorter slices would slow the running sequences more than one more of them is worth.
constexpr int shortest_slice_in_company = 512;

int most_sequences_in(int slice) { return std::min(slice, most_sequences); }

std::size_t header_bytes(int slice) {
  // Prompts and the padded steps after them may together be more than the most sequences.
  const Group all{2, most_sequences_in(slice)};
  return PassHeader::bytes_for({slice, {all, all}, all});
}

}  // namespace

WorkspaceLayout::WorkspaceLayout(const ModelShape& shape, int slice, Scratch space)
    : header(space.take<std::byte>(header_bytes(slice))),
      readings(space.take<float>(std::size_t{1} * most_sequences_in(slice) * shape.hidden + slice)),
      passing_caches(
          space.take<std::byte>(passing_cache_bytes(StateSizes(shape), slice) +
                                slice / footprint_of(2) * passing_cache_bytes(StateSizes(shape), 0))),
      scratch(space) {}

std::size_t WorkspaceLayout::passing_cache_bytes(const StateSizes& sizes, int tokens) {
  return (sizes.matrices_per_layer * tokens + kernels::cache_overhang) * sizes.row_bytes();
}

Workspace::Workspace(StatePool& pool, ModelShape shape, std::size_t weight_bytes,
                     std::map<int, std::size_t> scratch_by_slice, bool may_shorten_slices)
    : pool_(pool),
      shape_(std::move(shape)),
      weight_bytes_(weight_bytes),
      scratch_by_slice_(std::move(scratch_by_slice)),
      may_shorten_slices_(may_shorten_slices) {
  make_room(1);
  layout();
}

MemoryNeeds Workspace::needs(const ModelShape& shape, std::size_t weight_bytes, int slice,
                             std::size_t scratch) {
  std::size_t fixed = 0;
  static_cast<void>(WorkspaceLayout(shape, slice, Scratch::unbacked(fixed)));
  const StateSizes sizes(shape);
  return {weight_bytes, fixed + scratch, sizes.fixed_bytes(), sizes.bytes_per_token()};
}

MemoryNeeds Workspace::needs_with(int slice) const {
  return needs(shape_, weight_bytes_, slice, scratch_by_slice_.at(slice));
}

void Workspace::make_room(int rows) {
  const StateSizes sizes(shape_);
  const int longest = scratch_by_slice_.rbegin()->first;
  const bool is_alone = !pool_.is_in_use();
  if ((slice_ == longest || !is_alone) && pool_.has_idle(StatePool::Use::fixed_state, sizes.state_bytes()) &&
      pool_.has_idle(StatePool::Use::cache, sizes.cache_bytes(rows))) {
    return;
  }
  const int shortest = !may_shorten_slices_ ? slice_
                       : is_alone           ? shortest_slice
                                            : std::min(slice_, shortest_slice_in_company);
  const std::size_t idle = pool_.idle_bytes();
  const std::size_t held = weight_bytes_ + idle + (memory_ ? needs().scratch : 0);
  const std::size_t room = room_for_scratch(pool_.device(), {needs_with(shortest), rows, held});

  int slice = is_alone ? longest : slice_;
  while (needs_with(slice).scratch > room) slice /= 2;
  if (needs_with(slice).scratch + idle > room) pool_.free_idle();
  if (slice != slice_) memory_.reset();
  slice_ = slice;
}

const WorkspaceLayout& Workspace::layout() {
  if (!memory_) {
    memory_ = pool_.device().allocate(needs().scratch);
    layout_.emplace(shape_, slice_, Scratch(memory_.get(), used_));
  }
  return *layout_;
}

}  // namespace deltatune
