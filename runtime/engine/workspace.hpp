#pragma once

#include <map>

#include "runtime/backend/backend.hpp"
#include "runtime/device/device.hpp"
#include "runtime/engine/pass_dry_run.hpp"
#include "runtime/ops/scratch.hpp"

namespace deltatune {

/// The device memory that passes work in, for slices of up to some length.
struct WorkspaceLayout {
  WorkspaceLayout(const Plan& plan, int slice, Scratch space);

  /// The scratch KV cache of a read-only sequence: one layer's keys and values.
  static std::size_t scratch_kv_bytes(const CacheLayout& layout, int tokens);

  std::byte* scratch_kv;  ///< First, for the alignment of pages.
  std::byte* header;
  float* readings;
  Scratch scratch;
};

/// Owns that memory, sized for the longest slices that leave room for the sequences.
class Workspace {
 public:
  /// `scratch_by_slice` is a PassDryRun's, up to the longest slice that is wanted.
  Workspace(Device& device, const Plan& plan, std::size_t weight_bytes,
            std::map<int, std::size_t> scratch_by_slice, bool may_shorten_slices);

  static MemoryNeeds needs(const Plan& plan, std::size_t weight_bytes, int slice, std::size_t scratch);
  [[nodiscard]] MemoryNeeds needs() const { return needs_with(slice_); }

  /// As in Backend. `is_alone` says that no other sequence would be slowed by shorter slices.
  void require_room(int tokens, std::size_t reclaimable, std::size_t slack, bool is_alone) const;

  /// False if they are as short as they may be.
  bool shorten_slices(bool is_alone);

  /// Lengthens them again, as far as free memory allows.
  void restore_slices();

  [[nodiscard]] int slice() const { return slice_; }
  [[nodiscard]] const WorkspaceLayout& layout();

  /// Changes with each new layout, which voids all that was recorded with the last.
  [[nodiscard]] int generation() const { return generation_; }

 private:
  [[nodiscard]] int longest() const { return scratch_by_slice_.rbegin()->first; }
  [[nodiscard]] int shortest(bool is_alone) const;
  [[nodiscard]] MemoryNeeds needs_with(int slice) const;
  void allocate_for(int slice);

  Device& device_;
  const Plan& plan_;
  std::size_t weight_bytes_;
  std::map<int, std::size_t> scratch_by_slice_;
  bool may_shorten_slices_;
  int slice_ = longest();
  int generation_ = 0;
  Buffer memory_;
  std::size_t used_ = 0;
  std::optional<WorkspaceLayout> layout_;
};

}  // namespace deltatune
