// Quantizes a row of activations to FP8, after its RMS norm if so configured. A thread block takes a token,
// and a thread a step of 16 columns at a time. 1 / rms changes no code, so it only joins the scales.
#pragma once

#include "kernels/fp8/blocks.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

/// A quad has the four steps of a quarter. Each member gets its own columns of all four.
DT_DEVICE Packed in_slab_order(const Vector& low, const Vector& high) {
  Packed codes;
  DT_UNROLL
  for (int i = 0; i < 4; ++i)
    codes.pairs[i] = pack_e4m3({low[2 * i], low[2 * i + 1]}, {high[2 * i], high[2 * i + 1]});
  const auto exchange = [&](int first, int distance) {
    const bool is_upper = (lane_index() & distance) != 0;
    const u32 own[2] = {codes.pairs[first], codes.pairs[first + distance]};
    const u32 taken = bits_of(shuffle_xor(float_from_bits(is_upper ? own[0] : own[1]), distance));
    codes.pairs[first] = is_upper ? taken : own[0];
    codes.pairs[first + distance] = is_upper ? own[1] : taken;
  };
  exchange(0, 1);
  exchange(2, 1);
  exchange(0, 2);
  exchange(1, 2);
  return codes;
}

template <QuantizeFp8 config>
DT_DEVICE void run(const QuantizeFp8::Params& params) {
  constexpr int lanes_per_block = fp8_block_columns / step_columns;
  const int token = block_x();
  const i64 row = i64{token} * config.width;
  const auto column = [](int round) { return (round * config.threads() + thread_index()) * step_columns; };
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

  float scales[config.rounds()];
  DT_UNROLL
  for (int round = 0; round < config.rounds(); ++round) {
    const auto& [low, high] = x[round];
    float largest = 0;
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) largest = largest_of(largest, {low[i], high[i]});
    scales[round] = e4m3_scale(max_lanes<lanes_per_block>(largest));
    const float inverse = fast_reciprocal(scales[round]);
    const Packed codes = in_slab_order(low * inverse, high * inverse);
    if (column(round) < config.width) store_codes(params.out.codes + row + column(round), codes);
  }

  float factor = 1;
  if constexpr (config.normed != 0) {
    auto* const of_warps = shared_at<float>(0);
    squares = sum_lanes(squares);
    if (lane_index() == 0) of_warps[thread_index() / warp_size] = squares;
    sync_block();
    squares = lane_index() < config.threads() / warp_size ? of_warps[lane_index()] : 0;
    factor = inverse_rms(squares, config.width, params.norm.epsilon);
  }
  DT_UNROLL
  for (int round = 0; round < config.rounds(); ++round) {
    if (lane_index() % lanes_per_block == 0 && column(round) < config.width)
      *params.out.scale(column(round) / fp8_block_columns, token) = scales[round] * factor;
  }
}

}  // namespace deltatune::kernels
