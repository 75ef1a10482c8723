#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/device/device.hpp"

namespace deltatune {

/// Seeded Gaussian values.
std::vector<float> noise(std::uint32_t seed, std::size_t count, float deviation = 1, float mean = 0);

/// The same ones every time.
std::vector<std::int32_t> random_ids(int count, int vocabulary);

/// A prime, so that no two rows of a matrix filled with this much noise are alike.
constexpr std::size_t noise_period = 131071;

/// A non-owning view of values in device memory.
struct DeviceSpan {
  Device* device;
  DataType type;
  std::byte* data;
  std::size_t count;

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data);
  }

  [[nodiscard]] DeviceSpan part(std::size_t first, std::size_t length) const {
    return {device, type, data + first * size_of(type), length};
  }

  /// Repeats the pattern to the end, so that gigabytes cost one small upload.
  void tile(std::span<const float> pattern) const;
  void tile_bytes(std::span<const std::byte> pattern) const;
  void zero() const;
  void poison() const;
};

/// The values of several spans of one buffer, given in ascending order. Those that lie close are read in one
/// copy.
std::vector<float> gather(std::span<const DeviceSpan> spans);

/// An endless repetition of values, already rounded to the type they will have on the device.
class Pattern {
 public:
  Pattern(DataType type, std::vector<float> values);

  [[nodiscard]] double operator[](std::size_t index) const { return values_[index % values_.size()]; }
  [[nodiscard]] std::vector<double> run(std::size_t first, std::size_t count) const;
  [[nodiscard]] std::span<const float> values() const { return values_; }
  [[nodiscard]] DataType type() const { return type_; }

 private:
  DataType type_;
  std::vector<float> values_;
};

}  // namespace deltatune
