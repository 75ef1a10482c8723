#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/model/weight_type.hpp"

namespace deltatune {

/// A row-major matrix in host memory of any alignment. A vector is one row.
struct Tensor {
  std::string name;
  WeightType type = WeightType::f32;
  std::size_t rows = 0;
  std::size_t columns = 0;
  const std::byte* data = nullptr;
  /// Which stored row each row is, or empty for rows in order. Rows may share one, so go through row().
  std::vector<std::uint32_t> row_order;

  [[nodiscard]] std::size_t size() const { return rows * columns; }
  [[nodiscard]] std::size_t row_bytes() const { return bytes_of(type, columns); }
  [[nodiscard]] const std::byte* row(std::size_t index) const {
    return data + (row_order.empty() ? index : row_order[index]) * row_bytes();
  }

  /// Decodes `out.size()` weights, from the `first` on.
  void read(std::size_t first, std::span<float> out) const;
  [[nodiscard]] std::vector<float> values() const;
};

}  // namespace deltatune
