// out = x / rms(x) (1 + w) for each row of the residual. A warp takes a row and keeps it in registers.
#pragma once

#include "kernels/projection/launch.hpp"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

/// A warp hands each normed vector of a row to `emit(column, vector)`.
template <int width, class Emit>
DT_DEVICE void norm_row(const Residual* row, const Norm& norm, Emit emit) {
  constexpr int stride = warp_size * vector_size;
  constexpr int rounds = ceil_div(width, stride);
  const auto column = [](int round) { return round * stride + lane_index() * vector_size; };
  Vector x[rounds];
  float squares = 0;
  DT_UNROLL
  for (int round = 0; round < rounds; ++round) {
    x[round] = column(round) < width ? load(row + column(round)) : Vector{};
    squares += dot(x[round], x[round]);
  }
  const float scale = inverse_rms(squares, width, norm.epsilon);
  DT_UNROLL
  for (int round = 0; round < rounds; ++round) {
    if (column(round) < width) emit(column(round), x[round] * scale * load(norm.scale + column(round)));
  }
}

template <RmsNorm config>
DT_DEVICE void run(const RmsNorm::Params& params) {
  const i64 row = block_x() * RmsNorm::warps + warp_index();
  wait_for_previous_kernel();
  release_next_kernel();
  if (row >= params.rows) return;
  norm_row<config.width>(
      static_cast<const Residual*>(params.residual) + row * config.width, params.norm,
      [&](int column, const Vector& x) { store(params.out + row * config.width + column, x); });
}

}  // namespace deltatune::kernels
