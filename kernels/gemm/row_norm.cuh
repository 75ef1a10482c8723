// RMS norm fused into a GEMM. Its weights are applied to the A fragments in registers, and 1 / rms, which
// needs the whole row, to the accumulator. That needs BF16's range.
#pragma once

#include "kernels/gemm/launch.hpp"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/register_tile.cuh"

namespace deltatune::kernels {

/// The w of the norm's 1 + w, in shared memory. Checkpoints have it in BF16, so x w + x rounds only once.
struct NormWeights {
  Half* values;

  /// Called by the block's first `threads`. Weights past the last input are zero.
  template <int padded_inputs, int threads>
  DT_DEVICE void fill(const Norm& norm, int inputs) const {
    for_each_vector<1, padded_inputs, threads>([&](int, int column) {
      const Vector scale = load(norm.scale + smaller(column, inputs - vector_size));
      store(values + column, vector_of([&](int i) { return column < inputs ? scale[i] - 1 : 0; }));
    });
  }
};

/// The norm of a warp's sixteen rows.
class RowNorm {
 public:
  /// Returns `x` times the norm's weights from `column` on, and accumulates its squares.
  template <int depth>
  DT_DEVICE Fragment<depth> weigh(Fragment<depth> x, NormWeights weights, int column) {
    u32 w[depth / 8];
    DT_UNROLL
    for (int i = 0; i < depth / 8; i += 4)
      load_matrices<false>(w + i, weights.values + column + 8 * (i + lane_index() / 8));
    u32 squares[2] = {};
    DT_UNROLL
    for (int i = 0; i < depth / 4; ++i) {
      squares[i % 2] = multiply_add_pairs(x.pairs[i], x.pairs[i], squares[i % 2]);
      x.pairs[i] = multiply_add_pairs(x.pairs[i], w[i / 2], x.pairs[i]);
    }
    DT_UNROLL
    for (int row = 0; row < 2; ++row) squares_[row] += unpack(squares[row]).x + unpack(squares[row]).y;
    return x;
  }

  /// Applies 1 / rms. Call it once whole rows have been through `weigh`.
  template <int columns>
  DT_DEVICE void scale(Accumulator<columns>& sums, int inputs, float epsilon) const {
    const float factors[] = {inverse_rms<4>(squares_[0], inputs, epsilon),
                             inverse_rms<4>(squares_[1], inputs, epsilon)};
    sums.update([&](Float2 pair, int i) { return pair * factors[i % 2]; });
  }

 private:
  float squares_[2] = {};
};

}  // namespace deltatune::kernels
