#pragma once

#include <mutex>

#include "runtime/device/device.hpp"

namespace deltatune {

/// Lets one sequence at a time use a device.
class Turns {
 public:
  /// Holds the device, on the sequence's stream.
  class Turn {
   public:
    Turn(Turns& turns, void* stream) : device_(turns.device_) {
      // Whoever is waiting holds the gate, so one who comes straight back cannot overtake them.
      const std::lock_guard gate(turns.gate_);
      lock_ = std::unique_lock(turns.mutex_);
      device_.use_stream(stream);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    /// The caller's stream may be gone by the next turn.
    ~Turn() { device_.use_stream(nullptr); }

    Device* operator->() const { return &device_; }

   private:
    Device& device_;
    std::unique_lock<std::mutex> lock_;
  };

  explicit Turns(Device& device) : device_(device) {}

  [[nodiscard]] Turn take(void* stream) { return {*this, stream}; }

 private:
  Device& device_;
  std::mutex gate_, mutex_;
};

}  // namespace deltatune
