#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace deltatune {

/// Cuts a block of device memory into buffers. Pass it by value: what a callee takes is free again on return.
/// To learn how large the block must be, run the same code on `Scratch::unbacked` first.
class Scratch {
 public:
  Scratch(std::byte* block, std::size_t& peak)
      : base_(reinterpret_cast<std::uintptr_t>(block)), peak_(&peak) {}

  /// Hands out addresses that are aligned and not null, but must never be used.
  static Scratch unbacked(std::size_t& peak) { return {alignment, peak}; }

  template <class T>
  T* take(std::size_t count, std::size_t element_bytes = sizeof(T)) {
    const std::uintptr_t address = base_ + used_;
    used_ += (count * element_bytes + alignment - 1) / alignment * alignment;
    *peak_ = std::max(*peak_, used_);
    return reinterpret_cast<T*>(address);
  }

 private:
  static constexpr std::size_t alignment = 256;

  Scratch(std::uintptr_t base, std::size_t& peak) : base_(base), peak_(&peak) {}

  std::uintptr_t base_;
  std::size_t used_ = 0;
  std::size_t* peak_;
};

}  // namespace deltatune
