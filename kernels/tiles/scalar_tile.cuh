#pragma once

#include "kernels/tiles/split_vectors.cuh"

namespace deltatune::kernels {

/// An accumulator of sixteen rows in one warp's registers, for scalar arithmetic. Even lanes hold the upper
/// eight and odd lanes the lower, in runs of four columns. Neighbouring lanes thus read the same vectors of
/// either operand, which shared memory serves at twice the rate.
template <int columns>
struct ScalarTile {
  static constexpr int rows = 16;
  static constexpr int lanes_per_row = warp_size / 2;
  static constexpr int runs = columns / (4 * lanes_per_row);

  Vector by_column[4 * runs] = {};

  static DT_DEVICE int first_row() { return lane_index() % 2 * vector_size; }
  static DT_DEVICE int column(int j) { return (j / 4 * lanes_per_row + lane_index() / 2) * 4 + j % 4; }

  /// This lane's part of one column of A and one row of B.
  struct Factors {
    Vector left;
    Float4 right[runs];
  };

  static DT_DEVICE Factors factors(const Vector& left, const float* right) {
    Factors own{left};
    DT_UNROLL
    for (int run = 0; run < runs; ++run) own.right[run] = load_four(right + column(4 * run));
    return own;
  }

  /// In serpentine order, so that each FMA can reuse a register of the previous one.
  DT_DEVICE void add(const Factors& factors) {
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) {
      DT_UNROLL
      for (int n = 0; n < 4 * runs; ++n) {
        const int j = i % 2 == 0 ? n : 4 * runs - 1 - n;
        by_column[j][i] += factors.left[i] * factors.right[j / 4].values[j % 4];
      }
    }
  }

  /// The tile as the A operand of another GEMM. Row r has every fourth column from r on, two vectors each.
  using Columns = SplitVectors<runs * warp_size>;

  DT_DEVICE void write(Columns to) const {
    DT_UNROLL
    for (int j = 0; j < 4 * runs; ++j) to.put(j % 4, j / 4 * warp_size + lane_index(), by_column[j]);
  }

  /// This lane's rows of column `first + i`, where `first` is a multiple of four.
  static DT_DEVICE Vector read(Columns from, u32 first, int i) {
    return from.get(i % 4, first / 2 + i / 4 * 2 + lane_index() % 2);
  }

  /// Writes this lane's share of its row `wanted`. Registers cannot be indexed dynamically, so every row is
  /// tested. Neighbours are swapped, which puts each accumulator in another register bank than its B operand.
  DT_DEVICE void write_row(int wanted, float* to) const {
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) {
      DT_UNROLL
      for (int j = 0; j < 4 * runs; j += 4) {
        if (i == wanted)
          store(to + column(j),
                Float4{{by_column[j + 1][i], by_column[j][i], by_column[j + 3][i], by_column[j + 2][i]}});
      }
    }
  }

  /// This lane's vector of a row that `write_row` wrote, where the rows of B were SplitVectors.
  static DT_DEVICE Vector read_row(float* from) {
    const Vector swapped = SplitVectors<warp_size>{from}.get(0, lane_index());
    return vector_of([&](int i) { return swapped[i ^ 1]; });
  }
};

}  // namespace deltatune::kernels
