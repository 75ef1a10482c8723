#include "runtime/engine/workspace.hpp"

#include <algorithm>
#include <utility>

#include "runtime/engine/batch_shape.hpp"
#include "runtime/engine/memory_budget.hpp"
#include "runtime/engine/page_tables.hpp"

namespace deltatune {
namespace {

/// Shorter slices would slow the running sequences more than one more of them is worth.
constexpr int shortest_shared_slice = 512;

int most_sequences_in(int slice) { return std::min(slice, most_sequences); }

std::size_t header_bytes(const ModelShape& shape, int slice) {
  // Prompts and the padded decode steps after them may together exceed `most_sequences`.
  const Group all{2, most_sequences_in(slice)};
  const std::size_t pages = shape.max_positions / kernels::page_tokens + 2;
  // No round has more drafts than two for each of these.
  const PassOutputs outputs{.mtp_cache = true, .is_round = true, .mtp_drafts = 2};
  return PassHeader::bytes_for({slice, {all, all}, all, outputs}) +
         all.sequences * pages * sizeof(kernels::Half*);
}

std::size_t all_scratch_kv_bytes(const Plan& plan, int slice) {
  const CacheLayout layout = device_layout(plan);
  return WorkspaceLayout::scratch_kv_bytes(layout, slice) +
         slice / footprint_of(2) * WorkspaceLayout::scratch_kv_bytes(layout, 0);
}

}  // namespace

WorkspaceLayout::WorkspaceLayout(const Plan& plan, int slice, Scratch space)
    : scratch_kv(space.take<std::byte>(all_scratch_kv_bytes(plan, slice))),
      header(space.take<std::byte>(header_bytes(plan.shape(), slice))),
      readings(space.take<float>(std::size_t{1} * most_sequences_in(slice) * plan.shape().hidden + slice)),
      scratch(space) {}

std::size_t WorkspaceLayout::scratch_kv_bytes(const CacheLayout& layout, int tokens) {
  return (layout.matrices_per_layer * tokens + kernels::cache_overhang) * layout.row_bytes();
}

Workspace::Workspace(Device& device, const Plan& plan, std::size_t weight_bytes,
                     std::map<int, std::size_t> scratch_by_slice, bool may_shorten_slices)
    : device_(device),
      plan_(plan),
      weight_bytes_(weight_bytes),
      scratch_by_slice_(std::move(scratch_by_slice)),
      may_shorten_slices_(may_shorten_slices) {
  const std::size_t room = room_for_scratch(device_, {needs_with(shortest(true)), 1, weight_bytes_});
  int slice = longest();
  while (needs_with(slice).scratch > room) slice /= 2;
  allocate_for(slice);
}

MemoryNeeds Workspace::needs(const Plan& plan, std::size_t weight_bytes, int slice, std::size_t scratch) {
  std::size_t fixed = 0;
  static_cast<void>(WorkspaceLayout(plan, slice, Scratch::unbacked(fixed)));
  const CacheLayout layout = device_layout(plan);
  return {weight_bytes, fixed + scratch, layout.bytes_per_sequence(), layout.token_bytes()};
}

MemoryNeeds Workspace::needs_with(int slice) const {
  return needs(plan_, weight_bytes_, slice, scratch_by_slice_.at(slice));
}

int Workspace::shortest(bool is_alone) const {
  return may_shorten_slices_ ? std::min(slice_, is_alone ? shortest_slice : shortest_shared_slice) : slice_;
}

void Workspace::require_room(int tokens, std::size_t reclaimable, std::size_t slack, bool is_alone) const {
  MemoryNeeds least = needs_with(shortest(is_alone));
  least.per_sequence += slack;
  const std::size_t per_token_at_8_bits = device_layout(plan_.shape(), plan_.target(), 8).token_bytes();
  room_for_scratch(device_, {least, tokens, weight_bytes_ + needs().scratch + reclaimable,
                             per_token_at_8_bits, plan_.shape().mtp.has_value()});
}

bool Workspace::shorten_slices(bool is_alone) {
  if (slice_ == shortest(is_alone)) return false;
  allocate_for(slice_ / 2);
  return true;
}

/// Grows only if as much again stays free, or the next KV page would shorten the slices again.
void Workspace::restore_slices() {
  if (slice_ == longest()) return;
  const std::size_t free = device_.free_memory();
  int slice = longest();
  while (slice > slice_ && 2 * (needs_with(slice).scratch - needs().scratch) + headroom > free) slice /= 2;
  if (slice != slice_) allocate_for(slice);
}

void Workspace::allocate_for(int slice) {
  memory_.reset();
  ++generation_;
  slice_ = slice;
  static_cast<void>(layout());
}

/// Allocates on demand, so it retries if another process took the memory during a resize.
const WorkspaceLayout& Workspace::layout() {
  if (!memory_) {
    memory_ = device_.allocate(needs().scratch);
    layout_.emplace(plan_, slice_, Scratch(memory_.get(), used_));
  }
  return layout_.value();
}

}  // namespace deltatune
