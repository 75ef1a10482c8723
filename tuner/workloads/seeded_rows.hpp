#pragma once

#include <cmath>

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
    std::vector<float> values(period * columns);
    decode(type, bytes_.data(), values);
    values_.assign(values.begin(), values.end());
  }

  /// A view of `count` rows from the `first` on.
  [[nodiscard]] Tensor tensor(std::size_t first, std::size_t count) const {
    Tensor rows{.type = type_, .rows = count, .columns = columns_, .data = bytes_.data()};
    for (std::size_t row = first; row < first + count; ++row) rows.row_order.push_back(row % period);
    return rows;
  }

  [[nodiscard]] std::span<const double> row(std::size_t index) const {
    return std::span(values_).subspan(index % period * columns_, columns_);
  }

  /// Those rows times `x`.
  [[nodiscard]] oracle::Values times(const oracle::Values& x, std::size_t first, std::size_t count) const {
    oracle::Values products(count);
    for (std::size_t i = 0; i < count; ++i)
      products[i] = i < period ? oracle::dot(x, row(first + i)) : products[i - period];
    return products;
  }

 private:
  WeightType type_;
  std::size_t columns_;
  std::vector<std::byte> bytes_;
  oracle::Values values_;
};

}  // namespace deltatune
