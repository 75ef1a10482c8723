#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "deltatune/kernel.hpp"

namespace deltatune::custom {

/// Every way to set a kernel's knobs, numbered as by an odometer whose last knob turns fastest.
class Combinations {
 public:
  /// Knobs that make no sense are bad input. The kernel must outlive this.
  explicit Combinations(const Kernel& kernel);

  [[nodiscard]] Config config(std::uint64_t number) const;

  /// The index of the knob's value in its list.
  [[nodiscard]] std::size_t place(std::uint64_t number, std::size_t knob) const {
    return number / strides_[knob] % kernel_.knobs[knob].values.size();
  }

  /// The numbers of the first that are valid, up to `limit`. It is bad input if there are none.
  [[nodiscard]] std::vector<std::uint64_t> valid(std::size_t limit) const;
  [[nodiscard]] Config default_config() const { return config(valid(1).front()); }

  /// The stored config with its knobs in the kernel's order, if it is valid.
  [[nodiscard]] std::optional<Config> admit(const Config& stored) const;
  [[nodiscard]] std::uint64_t number_of(const Config& admitted) const;

 private:
  [[nodiscard]] std::vector<std::uint64_t> filter(std::size_t limit) const;

  const Kernel& kernel_;
  std::uint64_t count_ = 1;
  std::vector<std::uint64_t> strides_;
};

}  // namespace deltatune::custom
