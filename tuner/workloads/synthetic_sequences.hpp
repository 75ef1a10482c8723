#pragma once

#include "runtime/engine/page_tables.hpp"
#include "tuner/workloads/device_data.hpp"

namespace deltatune {

/// Sequences of one length for kernels to work on, without an engine. Their states and caches start as zeros.
class SyntheticSequences {
 public:
  /// Each is about to take `tokens` after `position`, and has `rows` of the pass.
  SyntheticSequences(Device& device, const ModelShape& shape, int count, int position, int tokens, int rows);

  /// Their page tables are on the device.
  [[nodiscard]] const std::vector<kernels::SequenceInfo>& infos() const { return infos_; }

  /// All KV pages of one sequence, in reverse order, so a kernel that ignores the page table fails its check.
  [[nodiscard]] DeviceSpan cache(int sequence) const;

  /// Of a token's row in that span.
  [[nodiscard]] std::size_t index_of(int matrix, std::size_t token) const;

 private:
  Device& device_;
  CacheLayout layout_;
  std::size_t pages_;
  AddressWindows windows_;
  Buffer states_, caches_, page_tables_;
  std::vector<kernels::SequenceInfo> infos_;
};

}  // namespace deltatune
