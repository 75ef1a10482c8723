#pragma once

#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

constexpr int panel_columns = 64;

/// The memory layout of a GEMM's B operand.
enum class OperandLayout { n_by_k, k_by_n };

/// A swizzled matrix of Halves in shared memory, or a submatrix of one. It lies in panels of 64 columns, and
/// vector v of a panel's row r is kept in place v ^ (r % 8). That is free of bank conflicts along rows and
/// down columns, and it is what TMA writes and wgmma reads.
struct SharedTile {
  Half* data;
  int rows;
  int first_column = 0;

  /// The submatrix that starts here. `row` is a multiple of 8.
  [[nodiscard]] DT_DEVICE SharedTile from(int row, int column) const {
    return {data + row * panel_columns, rows, first_column + column};
  }

  /// Where a vector starts.
  [[nodiscard]] DT_DEVICE Half* at(u32 row, u32 column) const {
    const u32 whole = first_column + column;
    // The panel's offset is added separately, as it is mostly a constant that can be the instruction's
    // immediate.
    Half* in_first_panel = data + (row * panel_columns + ((whole % panel_columns) ^ (row % 8 * 8)));
    return in_first_panel + whole / panel_columns * rows * panel_columns;
  }
};

DT_DEVICE SharedTile tile_at(int offset, int rows) { return {shared_at<Half>(offset), rows}; }

/// The whole block starts copying a row-major matrix into a tile.
template <int rows, int columns, int threads>
DT_DEVICE void copy_tile(SharedTile to, const Half* from, i64 stride) {
  // Every thread keeps its column, so that all its addresses are one base plus a constant.
  constexpr int per_row = columns / vector_size;
  constexpr int rows_at_once = threads / per_row;
  static_assert(threads % per_row == 0 && rows % rows_at_once == 0);
  const int row = static_cast<u32>(thread_index()) / per_row;
  const int column = static_cast<u32>(thread_index()) % per_row * vector_size;
  from += row * stride + column;
  DT_UNROLL
  for (int below = 0; below < rows; below += rows_at_once) {
    copy_async(to.from(below / 8 * 8, 0).at(row + below % 8, column), from + below * stride);
  }
}

}  // namespace deltatune::kernels
