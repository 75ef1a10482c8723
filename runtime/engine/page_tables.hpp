// Builds the SequenceInfos, page tables and tensor maps that describe a sequence's memory to the kernels.
#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "kernels/common/sequence_info.hpp"
#include "runtime/cache/layout.hpp"
#include "runtime/device/device.hpp"
#include "runtime/ops/plan.hpp"

namespace deltatune {

CacheLayout device_layout(const ModelShape& shape, const Target& target, int kv_bits);
inline CacheLayout device_layout(const Plan& plan) {
  return device_layout(plan.shape(), plan.target(), plan.precision().kv_bits);
}

/// The result points at the host's `pages`, which must stay valid until `pack_page_tables`.
kernels::SequenceInfo make_sequence_info(const CacheLayout& layout, const StateArrays& state,
                                         std::span<std::byte* const> pages, int position, int tokens);

/// The tensor maps of every address window that a page has been seen in. Only 16-bit pages on cards with
/// TMA have any.
class AddressWindows {
 public:
  AddressWindows(Device& device, const CacheLayout& layout);

  void cover(const kernels::Half* page);
  [[nodiscard]] kernels::AddressWindow* on_device() const {
    return reinterpret_cast<kernels::AddressWindow*>(maps_.get());
  }

 private:
  void map(int index);

  Device& device_;
  Buffer maps_;
  std::bitset<kernels::AddressWindow::count> is_mapped_;
};

/// Joins the page tables of `infos` into one list, and points `infos` to where the caller will upload it.
std::vector<kernels::Half*> pack_page_tables(std::span<kernels::SequenceInfo> infos,
                                             kernels::Half** on_device, AddressWindows& windows);

}  // namespace deltatune
