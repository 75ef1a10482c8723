#pragma once

#include "kernels/moe/launch.hpp"
#include "kernels/quant/stored_rows.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

/// One warp's dot products of a few weight rows with a few tokens, in f32, over the columns below `end`.
/// `weights(row, column)` and `inputs(token, column)` give Vectors. Lane l gets the sum of row l % rows and
/// token l / rows % tokens.
template <int rows, int tokens, int most_columns, class Weights, class Inputs>
DT_DEVICE float warp_products(int end, Weights weights, Inputs inputs) {
  constexpr int count = rows * tokens;
  constexpr int stride = warp_size * vector_size;
  // As many loads in flight as there are registers for.
  constexpr int rounds_at_once = larger(1, smaller(18 / (rows + tokens), ceil_div(most_columns, stride)));
  float sums[count] = {};
  DT_LOOP
  for (int first = lane_index() * vector_size; first < end; first += rounds_at_once * stride) {
    DT_UNROLL
    for (int round = 0; round < rounds_at_once; ++round) {
      // Columns past the end count for nothing, without a branch between the loads.
      const bool in_row = first + round * stride < end;
      const int column = in_row ? first + round * stride : first;
      Vector x[tokens];
      DT_UNROLL
      for (int token = 0; token < tokens; ++token) x[token] = inputs(token, column);
      DT_UNROLL
      for (int row = 0; row < rows; ++row) {
        const Vector w = weights(row, column);
        DT_UNROLL
        for (int token = 0; token < tokens; ++token)
          sums[token * rows + row] += in_row ? dot(w, x[token]) : 0;
      }
    }
  }
  return sum_lanes<warp_size / count, count>(sum_to_each_lane<count>(sums));
}

/// Reads a row-major matrix in the order that the epilogues of slabs expect: for SwiGLU, each gate row is
/// followed by its up row. Rows past the last repeat it.
template <Storage storage, int epilogue, int columns>
DT_DEVICE Vector weights_at(const u8* matrix, int rows, int row, int column) {
  row = smaller(row, rows - 1);
  if constexpr (epilogue == Epilogue::swiglu) row = row % 2 * (rows / 2) + row / 2;
  return widen(fetch_weights<storage>(matrix, i64{row} * columns + column));
}

}  // namespace deltatune::kernels
