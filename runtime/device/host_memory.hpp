#pragma once

#include <atomic>
#include <cstring>
#include <limits>

#include "runtime/device/memory.hpp"

namespace deltatune {

/// How much memory the machine has.
std::size_t physical_memory();

/// How much of it Linux could hand out without swapping, which includes the page cache.
std::size_t available_host_memory();

/// Host memory behind the Memory interface, up to a limit.
class HostMemory final : public Memory {
 public:
  static constexpr std::size_t unlimited = std::numeric_limits<std::ptrdiff_t>::max();

  explicit HostMemory(std::size_t limit = unlimited) : limit_(limit) {}

  [[nodiscard]] Buffer allocate(std::size_t bytes) override;
  [[nodiscard]] std::size_t free_memory() const override { return limit_ - allocated_; }

  /// calloc leaves the pages untouched, so a sequence's unused capacity costs nothing.
  [[nodiscard]] Buffer allocate_zeroed(std::size_t bytes) override { return allocate(bytes); }

  void upload(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
  void copy(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void fill(void* to, std::uint8_t value, std::size_t bytes) override { std::memset(to, value, bytes); }
  void use_stream(void* /*stream*/) override {}
  void synchronize() override {}

 private:
  std::size_t limit_;
  std::atomic<std::size_t> allocated_ = 0;
};

}  // namespace deltatune
