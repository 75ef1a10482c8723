#pragma once

#include "runtime/engine/page_tables.hpp"
#include "tuner/workloads/device_data.hpp"

namespace deltatune {

/// Sequences of one length for kernels to work on, without an engine. Their states and caches start as zeros.
class SyntheticSequences {
 public:
  /// Each is about to take `tokens` after `position`, and has `rows` of the pass.
  SyntheticSequences(Device& device, const CacheLayout& layout, int count, int position, int tokens,
                     int rows);

  /// Their page tables are on the device.
  [[nodiscard]] const std::vector<kernels::SequenceInfo>& infos() const { return infos_; }

  /// All KV pages of one sequence, in reverse order, so a kernel that ignores the page table fails its check.
  [[nodiscard]] DeviceSpan cache(int sequence) const;

  /// The part of that span with `count` rows from this token on, which lie in one page.
  [[nodiscard]] DeviceSpan rows(int sequence, int matrix, std::size_t token, std::size_t count = 1) const;

  /// Fills every sequence's cache with the same noise.
  void fill_caches();

  /// The values that `fill_caches` gave a row.
  [[nodiscard]] std::vector<double> filled_row(int matrix, std::size_t token) const;

  /// A row's values after a round trip through the cache.
  [[nodiscard]] std::vector<double> as_cached(const std::vector<double>& row) const;

 private:
  [[nodiscard]] std::size_t offset_of(int matrix, std::size_t token) const;
  [[nodiscard]] std::vector<double> decoded(const std::byte* row) const;

  Device& device_;
  CacheLayout layout_;
  std::size_t pages_;
  AddressWindows windows_;
  Buffer states_, caches_, page_tables_;
  std::vector<kernels::SequenceInfo> infos_;
  std::vector<std::byte> noise_;
};

}  // namespace deltatune
