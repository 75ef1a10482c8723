#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "deltatune/error.hpp"

namespace deltatune {

/// Memory that must not outlive its device. A card's is aligned to 512 bytes.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// The device is too full for now. Freeing sequences may help.
class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const std::string& message) : Error(ErrorKind::unavailable, message) {}
};

/// A card's memory, or the host's for the CPU backend. One thread at a time may use it, but any thread may
/// free a Buffer at any time.
class Memory {
 public:
  virtual ~Memory() = default;

  /// Throws OutOfMemory, with the bytes needed and the bytes free.
  [[nodiscard]] virtual Buffer allocate(std::size_t bytes) = 0;
  [[nodiscard]] virtual std::size_t free_memory() const = 0;

  [[nodiscard]] virtual Buffer allocate_zeroed(std::size_t bytes) {
    Buffer buffer = allocate(bytes);
    fill(buffer.get(), 0, bytes);
    return buffer;
  }

  /// All four run in stream order. The caller may reuse the host memory on return.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void fill(void* to, std::uint8_t value, std::size_t bytes) = 0;

  /// Later work goes to this CUstream; null means the device's own.
  virtual void use_stream(void* stream) = 0;
  virtual void synchronize() = 0;
};

}  // namespace deltatune
