#pragma once

#include <cmath>
#include <cstring>
#include <optional>

#include "kernels/fp8/launch.hpp"
#include "kernels/weights/float_blocks.hpp"
#include "runtime/model/random_blocks.hpp"
#include "runtime/model/tensor.hpp"
#include "tuner/workloads/oracles.hpp"

namespace deltatune {

/// Endless rows of seeded weights. They repeat with a period that is prime, and so fits no tile.
class SeededRows {
 public:
  static constexpr std::size_t period = 127;

  SeededRows(WeightType type, int columns, std::uint32_t seed)
      : type_(type),
        columns_(columns),
        bytes_(random_blocks(type, period * columns / block_size(type).weights,
                             1 / std::sqrt(static_cast<float>(columns)), seed)) {
    if (type == WeightType::fp8) scale_by_row_and_tile();
    std::vector<float> values(tiles_ * period * columns);
    decode(type, bytes_.data(), values);
    values_.assign(values.begin(), values.end());
  }

  /// A view of `count` rows from the `first` on.
  [[nodiscard]] Tensor tensor(std::size_t first, std::size_t count) const {
    Tensor rows{.type = type_, .rows = count, .columns = columns_, .data = bytes_.data()};
    for (std::size_t i = 0; i < count; ++i) rows.row_order.push_back(stored_row(first, i));
    return rows;
  }

  /// Row `index` of the view from the `first` on.
  [[nodiscard]] std::span<const double> row(std::size_t index, std::size_t first = 0) const {
    return std::span(values_).subspan(stored_row(first, index) * columns_, columns_);
  }

  /// That view's rows times `x`.
  [[nodiscard]] oracle::Values times(const oracle::Values& x, std::size_t first, std::size_t count) const {
    std::vector<std::optional<double>> known(tiles_ * period);
    oracle::Values products;
    for (std::size_t i = 0; i < count; ++i) {
      std::optional<double>& product = known[stored_row(first, i)];
      if (!product) product = oracle::dot(x, row(i, first));
      products.push_back(*product);
    }
    return products;
  }

 private:
  [[nodiscard]] std::size_t stored_row(std::size_t first, std::size_t index) const {
    return index / kernels::fp8_tile_rows % tiles_ * period + (first + index) % period;
  }

  /// Both kinds of scale that files have, at once. Each of three copies of the rows has its own for tiles.
  void scale_by_row_and_tile() {
    kernels::Block<WeightType::fp8> block{};
    const std::size_t across = columns_ / sizeof block.codes;
    const std::vector<std::byte> plain = bytes_;
    const auto factor = [](std::size_t index) { return 0.75F + static_cast<float>(index * 5 % 13) / 24; };
    tiles_ = 3;
    bytes_.resize(tiles_ * plain.size());
    for (std::size_t i = 0; i < tiles_ * period * across; ++i) {
      std::memcpy(&block, &plain[i * sizeof block % plain.size()], sizeof block);
      const std::size_t row = i / across;
      block.scale *= factor(row % period) * factor(4 * (row / period) + i % across);
      std::memcpy(&bytes_[i * sizeof block], &block, sizeof block);
    }
  }

  std::size_t tiles_ = 1;  ///< The period of tiles of rows.
  WeightType type_;
  std::size_t columns_;
  std::vector<std::byte> bytes_;
  oracle::Values values_;
};

}  // namespace deltatune
