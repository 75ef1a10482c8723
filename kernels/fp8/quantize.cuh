// Quantizes a row of activations to FP8, after its RMS norm if so configured. A thread block takes a token,
// and a thread 16 columns at a time. 1 / rms changes no code, so it only joins the last factor.
#pragma once

#include "kernels/fp8/blocks.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

/// The inverse of `step_column`: where bit planes have one of 16 columns.
constexpr int place_in_step(int column) { return column % 8 / 2 * 4 + column / 8 * 2 + column % 2; }

/// Sixteen columns, in a slab's order.
DT_DEVICE Packed e4m3_step(const Vector& low, const Vector& high) {
  Packed codes;
  DT_UNROLL
  for (int i = 0; i < 4; ++i)
    codes.pairs[i] = pack_e4m3({low[2 * i], low[2 * i + 1]}, {high[2 * i], high[2 * i + 1]});
  return codes;
}

template <QuantizeFp8 config>
DT_DEVICE void run(const QuantizeFp8::Params& params) {
  constexpr int lanes_per_block = fp8_block_columns / step_columns;
  const int token = block_x();
  const i64 row = i64{token} * config.width;
  const auto column = [](int round) { return (round * config.threads() + thread_index()) * step_columns; };
  auto* const squares_of_warps = shared_at<float>(0);
  float* const scales = squares_of_warps + warp_size;
  wait_for_previous_kernel();
  release_next_kernel();

  Vector x[config.rounds()][2];
  float squares = 0;
  DT_UNROLL
  for (int i = 0; i < 2 * config.rounds(); ++i) {
    const int at = column(i / 2) + i % 2 * vector_size;
    Vector& own = x[i / 2][i % 2];
    own = at < config.width ? load(params.in + row + at) : Vector{};
    squares += dot(own, own);
    if (config.normed != 0 && at < config.width) own = own * load(params.norm.scale + at);
  }
  DT_UNROLL
  for (int round = 0; round < config.rounds(); ++round) {
    float largest = 0;
    DT_UNROLL
    for (int i = 0; i < step_columns; ++i) largest = largest_of(largest, x[round][i / 8][i % 8]);
    const float scale = e4m3_scale(max_lanes<lanes_per_block>(largest));
    if (lane_index() % lanes_per_block == 0 && column(round) < config.width)
      scales[column(round) / fp8_block_columns] = scale;
  }
  if constexpr (config.normed != 0) {
    squares = sum_lanes(squares);
    if (lane_index() == 0) squares_of_warps[thread_index() / warp_size] = squares;
  }
  sync_block();

  DT_UNROLL
  for (int round = 0; round < config.rounds(); ++round) {
    if (column(round) >= config.width) break;
    const float inverse = fast_reciprocal(scales[column(round) / fp8_block_columns]);
    store(reinterpret_cast<Half*>(params.out.codes + row + column(round)),
          e4m3_step(x[round][0] * inverse, x[round][1] * inverse));
  }

  float last = 1;
  if constexpr (config.normed != 0) {
    squares = lane_index() < config.threads() / warp_size ? squares_of_warps[lane_index()] : 0;
    last = inverse_rms(squares, config.width, params.norm.epsilon);
  }
  const int place = token - token % step_columns + place_in_step(token % step_columns);
  for (int block = thread_index(); block <= config.blocks(); block += config.threads()) {
    params.out.factors[block * params.out.padded_tokens + place] =
        scales[larger(block - 1, 0)] * (block < config.blocks() ? fast_reciprocal(scales[block]) : last);
  }
}

}  // namespace deltatune::kernels
