#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/model/weight_type.hpp"

namespace deltatune {

/// The scales of FP8 weights as safetensors keep them: a matrix of their own, with one for each tile of
/// weights.
struct TileScales {
  WeightType type = WeightType::f32;
  const std::byte* data = nullptr;
  std::size_t tile_rows = 0, tile_columns = 0;
  std::size_t first_row = 0;  ///< Of the weights that they belong to, where these are a section of them.
};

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
  /// If there are any, rows hold only FP8 codes. One for each section, or for the whole.
  std::vector<TileScales> scales;

  [[nodiscard]] std::size_t size() const { return rows * columns; }
  [[nodiscard]] std::size_t row_bytes() const { return scales.empty() ? bytes_of(type, columns) : columns; }
  [[nodiscard]] const std::byte* row(std::size_t index) const {
    if (sections.empty()) return data + (row_order.empty() ? index : row_order[index]) * row_bytes();
    const std::size_t section_rows = rows / sections.size();
    return sections[index / section_rows] + index % section_rows * row_bytes();
  }

  /// One of the `count` matrices that this one stacks. Its rows must lie together and in order.
  [[nodiscard]] Tensor section(std::size_t index, std::size_t count) const;

  /// Makes `matrix` the next of `sections`. `rows` already counts it.
  void add_section(const Tensor& matrix);

  /// Copies a row as `bytes_of(type, columns)` of whole blocks, their scales included.
  void copy_blocks(std::size_t index, std::byte* to) const;

  /// Decodes `out.size()` weights, from the `first` on.
  void read(std::size_t first, std::span<float> out) const;
  [[nodiscard]] std::vector<float> values() const;
};

}  // namespace deltatune
