#include "runtime/model/tensor.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/weights/float_blocks.hpp"

namespace deltatune {
namespace {

/// The scales of the rows from this one to the end of its section.
TileScales scales_from(const Tensor& tensor, std::size_t row) {
  const std::size_t section_rows = tensor.rows / tensor.scales.size();
  TileScales scales = tensor.scales[row / section_rows];
  scales.first_row += row % section_rows;
  return scales;
}

void decode_row(const Tensor& tensor, std::size_t row, std::span<float> out) {
  if (tensor.scales.empty()) return decode(tensor.type, tensor.row(row), out);
  std::vector<std::byte> blocks(bytes_of(tensor.type, tensor.columns));
  tensor.copy_blocks(row, blocks.data());
  decode(tensor.type, blocks.data(), out);
}

}  // namespace

Tensor Tensor::section(std::size_t index, std::size_t count) const {
  const std::size_t first = index * (rows / count);
  Tensor matrix{name, type, rows / count, columns, row(first)};
  if (!scales.empty()) matrix.scales = {scales_from(*this, first)};
  return matrix;
}

void Tensor::add_section(const Tensor& matrix) {
  type = matrix.type;
  sections.push_back(matrix.data);
  scales.insert(scales.end(), matrix.scales.begin(), matrix.scales.end());
}

void Tensor::copy_blocks(std::size_t index, std::byte* to) const {
  const std::byte* stored = row(index);
  if (scales.empty()) {
    std::memcpy(to, stored, row_bytes());
    return;
  }
  const TileScales own = scales_from(*this, index);
  const std::size_t first_tile = own.first_row / own.tile_rows * ((columns - 1) / own.tile_columns + 1);
  kernels::Block<WeightType::fp8> block{};
  for (std::size_t column = 0; column < columns; column += sizeof block.codes, to += sizeof block) {
    decode(own.type, own.data + bytes_of(own.type, first_tile + column / own.tile_columns),
           {&block.scale, 1});
    std::memcpy(block.codes, stored + column, std::min(sizeof block.codes, columns - column));
    // FP8 GEMMs divide by scales, so weights that vanish get a harmless one.
    if (std::abs(block.scale) < 0x1p-60F) block = {.scale = 1};
    std::memcpy(to, &block, sizeof block);
  }
}

void Tensor::read(std::size_t first, std::span<float> out) const {
  std::vector<float> whole_row;
  while (!out.empty()) {
    const std::size_t column = first % columns;
    const std::size_t count = std::min(columns - column, out.size());
    if (count == columns) {
      decode_row(*this, first / columns, out.first(count));
    } else {
      whole_row.resize(columns);
      decode_row(*this, first / columns, whole_row);
      std::copy_n(&whole_row[column], count, out.begin());
    }
    first += count;
    out = out.subspan(count);
  }
}

std::vector<float> Tensor::values() const {
  std::vector<float> all(size());
  read(0, all);
  return all;
}

}  // namespace deltatune
