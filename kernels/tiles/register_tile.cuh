// Fragments and accumulators: sixteen rows in one warp's registers, in the MMA layout. A thread holds pairs
// of neighbouring columns. Both share that layout, so one MMA's result feeds the next without leaving the
// thread.
#pragma once

#include "kernels/arch/mma.cuh"
#include "kernels/tiles/shared_tile.cuh"

namespace deltatune::kernels {

constexpr int warp_rows = 16;

DT_DEVICE int row_of_pair(int pair) { return lane_index() / 4 + pair % 2 * 8; }
DT_DEVICE int column_of_pair(int pair) { return lane_index() % 4 * 2 + pair / 2 * 8; }

template <int columns>
struct Fragment {
  static_assert(columns % 16 == 0);
  u32 pairs[columns / 4];
};

template <int columns>
struct Accumulator {
  static_assert(columns % 16 == 0);
  static constexpr int pairs = columns / 4;
  float values[2 * pairs];

  [[nodiscard]] DT_DEVICE Float2 pair(int i) const { return {values[2 * i], values[2 * i + 1]}; }

  /// Replaces each pair with `change(pair, its index)`.
  template <class Change>
  DT_DEVICE void update(Change change) {
    DT_UNROLL
    for (int i = 0; i < pairs; ++i) {
      const Float2 changed = change(pair(i), i);
      values[2 * i] = changed.x;
      values[2 * i + 1] = changed.y;
    }
  }
};

/// The fragment whose pair i is `pair(i)`, rounded to Half or to F16.
template <int columns, bool f16 = false, class Pair>
DT_DEVICE Fragment<columns> fragment_of(Pair pair) {
  Fragment<columns> result;
  DT_UNROLL
  for (int i = 0; i < columns / 4; ++i) {
    const Float2 values = pair(i);
    result.pairs[i] = f16 ? pack_f16(values.x, values.y) : pack(values.x, values.y);
  }
  return result;
}

template <int columns>
DT_DEVICE Fragment<columns> rounded(const Accumulator<columns>& sums) {
  return fragment_of<columns>([&](int i) { return sums.pair(i); });
}

/// The row address that this lane gives ldmatrix or stmatrix for the 16 x 16 block at `column` of a fragment.
template <bool transposed>
DT_DEVICE Half* block_row(SharedTile tile, int column) {
  const int lane = lane_index();
  return transposed ? tile.at(column + lane / 16 * 8 + lane % 8, lane / 8 % 2 * 8)
                    : tile.at(lane % 16, column + lane / 16 * 8);
}

/// The tile's first 16 rows, or the transpose of its first 16 columns.
template <int columns, bool transposed = false>
DT_DEVICE Fragment<columns> load_fragment(SharedTile tile) {
  Fragment<columns> result;
  DT_UNROLL
  for (int column = 0; column < columns; column += 16) {
    load_matrices<transposed>(result.pairs + column / 4, block_row<transposed>(tile, column));
  }
  return result;
}

/// The first 16 rows of a row-major matrix in global memory.
template <int columns>
DT_DEVICE Fragment<columns> load_fragment(const Half* rows, int stride) {
  Fragment<columns> result;
  DT_UNROLL
  for (int i = 0; i < columns / 4; ++i)
    result.pairs[i] = *reinterpret_cast<const u32*>(rows + row_of_pair(i) * stride + column_of_pair(i));
  return result;
}

template <bool transposed = false, int columns>
DT_DEVICE void store_fragment(SharedTile tile, const Fragment<columns>& operand) {
  DT_UNROLL
  for (int column = 0; column < columns; column += 16) {
    store_matrices<transposed>(block_row<transposed>(tile, column), operand.pairs + column / 4);
  }
}

template <int columns>
DT_DEVICE Accumulator<columns> load_accumulator(const float* rows, int stride = columns) {
  Accumulator<columns> sums{};
  sums.update([&](Float2, int i) { return load_two(rows + row_of_pair(i) * stride + column_of_pair(i)); });
  return sums;
}

template <int columns, class Number>
DT_DEVICE void store_accumulator(Number* rows, const Accumulator<columns>& sums, int stride = columns) {
  DT_UNROLL
  for (int i = 0; i < sums.pairs; ++i)
    store(rows + row_of_pair(i) * stride + column_of_pair(i), sums.pair(i));
}

}  // namespace deltatune::kernels
