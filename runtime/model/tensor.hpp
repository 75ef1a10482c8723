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
  /// Where each of some equal runs of rows starts, if they lie apart, as experts that are stored singly do.
  std::vector<const std::byte*> sections;

  [[nodiscard]] std::size_t size() const { return rows * columns; }
  [[nodiscard]] std::size_t row_bytes() const { return bytes_of(type, columns); }
  [[nodiscard]] const std::byte* row(std::size_t index) const {
    if (sections.empty()) return data + (row_order.empty() ? index : row_order[index]) * row_bytes();
    const std::size_t section_rows = rows / sections.size();
    return sections[index / section_rows] + index % section_rows * row_bytes();
  }

  /// One of the `count` matrices that this one stacks. Its rows must lie together and in order.
  [[nodiscard]] Tensor section(std::size_t index, std::size_t count) const {
    return {name, type, rows / count, columns, row(index * (rows / count))};
  }

  /// Decodes `out.size()` weights, from the `first` on.
  void read(std::size_t first, std::span<float> out) const;
  [[nodiscard]] std::vector<float> values() const;
};

}  // namespace deltatune
