// out = x / rms(x) (1 + w) for each row of the residual. A warp, or for a wide row a block, takes a row and
// keeps it in registers.
#pragma once

#include "kernels/gemm/launch.hpp"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

/// Computed by one warp, for kernels that do not keep the row in registers. `row(column)` gives a vector.
template <int width, class Row>
DT_DEVICE float inverse_rms_of(Row row, float epsilon) {
  float squares = 0;
  for (int column = lane_index() * vector_size; column < width; column += warp_size * vector_size) {
    const Vector x = row(column);
    squares += dot(x, x);
  }
  return inverse_rms(squares, width, epsilon);
}

template <int width>
DT_DEVICE float inverse_rms_of_row(const Residual* row, float epsilon) {
  return inverse_rms_of<width>([&](int column) { return load(row + column); }, epsilon);
}

template <RmsNorm config>
DT_DEVICE void run(const RmsNorm::Params& params) {
  constexpr int stride = config.warps_per_row * warp_size * vector_size;
  constexpr int rounds = ceil_div(config.width, stride);
  const int warp = warp_index();
  const int share = warp % config.warps_per_row;
  const i64 row = block_x() * config.rows() + warp / config.warps_per_row;
  const auto column = [&](int round) {
    return round * stride + (share * warp_size + lane_index()) * vector_size;
  };
  const Residual* in = static_cast<const Residual*>(params.residual) + row * config.width;
  wait_for_previous_kernel();
  release_next_kernel();
  if (row >= params.rows) return;

  Vector x[rounds];
  float squares = 0;
  DT_UNROLL
  for (int round = 0; round < rounds; ++round) {
    const bool in_row = column(round) < config.width;
    x[round] = in_row ? load(in + column(round)) : Vector{};
    squares += dot(x[round], x[round]);
    if (in_row) x[round] = x[round] * load(params.norm.scale + column(round));
  }
  if constexpr (config.warps_per_row > 1) {
    auto* of_warps = shared_at<float>(0);
    squares = sum_lanes(squares);
    if (lane_index() == 0) of_warps[share] = squares;
    sync_block();
    squares = lane_index() < config.warps_per_row ? of_warps[lane_index()] : 0;
  }
  const float scale = inverse_rms(squares, config.width, params.norm.epsilon);
  DT_UNROLL
  for (int round = 0; round < rounds; ++round) {
    if (column(round) < config.width)
      store(params.out + row * config.width + column(round), x[round] * scale);
  }
}

}  // namespace deltatune::kernels
