// GEMV: the projection of one token, with its norm and epilogue fused. It is bound by reading the weight,
// which starts while earlier kernels still run. A warp takes a few outputs and needs no other warp: it sums
// the input's squares as it goes, and applies the norm's scale to the results.
// Grid: blocks of outputs, tokens. There are several tokens only for quantised matrices that are no whole
// slabs.
#pragma once

#include "kernels/gemm/output.cuh"
#include "kernels/quant/stored_rows.cuh"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/select.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <Gemv config>
DT_DEVICE void run(const Gemv::Params& params) {
  constexpr bool normed = config.epilogue != Epilogue::add_to_residual;
  constexpr int outputs = config.outputs_per_warp;
  constexpr int rows = config.epilogue == Epilogue::swiglu ? 2 * outputs : outputs;
  constexpr int stride = warp_size * vector_size;
  constexpr int rounds = ceil_div(config.inputs, stride);
  using Fetched = decltype(fetch_weights<config.storage>(nullptr, 0));
  constexpr int in_flight = config.storage.layout == Storage::halves ? 16 : 4;  // Vectors per lane, roughly.
  constexpr int batch = ceil_div(rounds, ceil_div(rounds * rows, in_flight));
  const auto* in =
      static_cast<const Select<normed, Residual, Half>*>(params.in) + i64{block_y()} * config.inputs;
  auto* out = static_cast<Output<config.epilogue>*>(params.out) + i64{block_y()} * params.out_stride;
  const int first_output = (block_x() * config.warps + warp_index()) * outputs;
  const auto column = [](int round) { return round * stride + lane_index() * vector_size; };

  Fetched weights[batch][rows];
  const auto fetch = [&](int first_round) {
    DT_UNROLL
    for (int i = 0; i < batch * rows; ++i) {
      const int row = i % rows;
      const i64 weight_row =
          smaller(first_output + row % outputs, params.outputs - 1) + row / outputs * params.outputs;
      const int at = column(first_round + i / rows);
      weights[i / rows][row] =
          at < config.inputs ? fetch_weights<config.storage>(params.weight, weight_row * config.inputs + at)
                             : Fetched{};
    }
  };
  release_next_kernel();
  fetch(0);
  wait_for_previous_kernel();

  const int output = first_output + lane_index();
  const bool writes = lane_index() < outputs && output < params.outputs;
  const float before = !normed && writes ? widen(out[output]) : 0;
  float sums[rows] = {};
  float squares = 0;
  for (int first_round = 0; first_round < rounds; first_round += batch) {
    if (first_round > 0) fetch(first_round);
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      const int at = column(first_round + i);
      Vector x = at < config.inputs ? load(in + at) : Vector{};
      if (normed && at < config.inputs) {
        squares += dot(x, x);
        x = x * load(params.norm.scale + at);
      }
      DT_UNROLL
      for (int row = 0; row < rows; ++row) sums[row] += dot(x, widen(weights[i][row]));
    }
  }

  const float scale = normed ? inverse_rms(squares, config.inputs, params.norm.epsilon) : 1;
  float result = 0;
  DT_UNROLL
  for (int i = 0; i < outputs; ++i) {
    float sum = scale * sum_lanes(sums[i]);
    if constexpr (config.epilogue == Epilogue::swiglu) sum = silu(sum) * scale * sum_lanes(sums[outputs + i]);
    if (lane_index() == i) result = before + sum;
  }
  if (writes) store(out + output, result);
}

}  // namespace deltatune::kernels
