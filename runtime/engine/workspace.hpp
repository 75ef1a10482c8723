#pragma once

#include <map>

#include "runtime/engine/pass_survey.hpp"
#include "runtime/engine/state_memory.hpp"
#include "runtime/ops/scratch.hpp"

namespace deltatune {

/// The device memory that passes work in, for slices of up to some length.
struct WorkspaceLayout {
  WorkspaceLayout(const ModelShape& shape, int slice, Scratch space);

  /// Of a sequence that is only read: one layer's keys and values.
  static std::size_t passing_cache_bytes(const StateSizes& sizes, int tokens);

  std::byte* header;
  float* readings;
  std::byte* passing_caches;
  Scratch scratch;
};

/// Divides what the weights leave of a card between the workspace and the sequences.
class Workspace {
 public:
  /// `scratch_by_slice` is a PassSurvey's, up to the longest slice that is wanted.
  Workspace(StatePool& pool, ModelShape shape, std::size_t weight_bytes,
            std::map<int, std::size_t> scratch_by_slice, bool may_shorten_slices);

  static MemoryNeeds needs(const ModelShape& shape, std::size_t weight_bytes, int slice, std::size_t scratch);
  [[nodiscard]] MemoryNeeds needs() const { return needs_with(slice_); }

  /// Sees that one more sequence with so many rows of its own fits, by shortening the slices if need be.
  void make_room(int rows);

  [[nodiscard]] int slice() const { return slice_; }

  /// Whether the next `layout` will be a new one, so that all that was recorded with the last is void.
  [[nodiscard]] bool will_move() const { return !memory_; }
  const WorkspaceLayout& layout();

 private:
  [[nodiscard]] MemoryNeeds needs_with(int slice) const;

  StatePool& pool_;
  ModelShape shape_;
  std::size_t weight_bytes_;
  std::map<int, std::size_t> scratch_by_slice_;
  bool may_shorten_slices_;
  int slice_ = scratch_by_slice_.rbegin()->first;
  Buffer memory_;
  std::size_t used_ = 0;
  std::optional<WorkspaceLayout> layout_;
};

}  // namespace deltatune
