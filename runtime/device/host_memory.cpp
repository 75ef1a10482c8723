#include "runtime/device/host_memory.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "runtime/device/cgroups.hpp"

namespace deltatune {

std::size_t physical_memory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

std::size_t available_host_memory() {
  std::ifstream report("/proc/meminfo");
  std::size_t kibibytes = 0;
  for (std::string word; report >> word;) {
    if (word == "MemAvailable:") report >> kibibytes;
  }
  return std::min(kibibytes << 10, room_in_cgroups().value_or(HostMemory::unlimited));
}

Buffer HostMemory::allocate(std::size_t bytes) {
  void* memory = bytes <= free_memory() ? std::calloc(std::max<std::size_t>(bytes, 1), 1) : nullptr;
  if (memory == nullptr)
    throw OutOfMemory(
        fmt::format("not enough memory: {} more bytes are needed; ask for fewer tokens", bytes));
  allocated_ += bytes;
  return {static_cast<std::byte*>(memory), [this, bytes](std::byte* freed) {
            std::free(freed);
            allocated_ -= bytes;
          }};
}

}  // namespace deltatune
