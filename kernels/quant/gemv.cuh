// A quantised GEMV over slabs: the projection of up to four tokens, with its norm and epilogue fused. A block
// takes a few bands. Its warps divide their columns, so each keeps its part of the input in registers
// throughout.
#pragma once

#include "kernels/quant/epilogue.cuh"
#include "kernels/quant/input_fragments.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

template <QuantGemv config>
using InputFragment =
    Select<config.tokens == 1, RowFragment<config.storage>, RowsFragment<config.storage, config.tokens>>;

/// The place in a band of a warp's `i`th slab. Where the warps do not divide the band, some repeat its last.
template <QuantGemv config>
DT_DEVICE int own_slab(int warp, int i) {
  const int slab = i * config.warps() + warp;
  return (i + 1) * config.warps() <= config.across ? slab : smaller(slab, config.across - 1);
}

/// Loads the warp's inputs, normed where needed. A repeated slab gets zeros.
template <QuantGemv config>
DT_DEVICE void load_input(const QuantGemv::Params& params, int warp,
                          InputFragment<config> (&operands)[config.slabs_per_warp]) {
  using Input = InputFragment<config>;
  constexpr bool normed = config.epilogue != Epilogue::add_to_residual;
  constexpr int width = config.across * slab_columns;
  Float2 x[config.slabs_per_warp][Input::loads];
  const auto for_each_load = [&](auto visit) {
    DT_UNROLL
    for (int i = 0; i < Input::loads * config.slabs_per_warp; ++i) {
      const int slab = i / Input::loads, load = i % Input::loads;
      visit(x[slab][load], slab, Input::token(load),
            own_slab<config>(warp, slab) * slab_columns + Input::column(load));
    }
  };
  for_each_load([&](Float2& pair, int, int, int column) {
    pair = normed ? load_two(params.norm.scale + column) : Float2{1, 1};
  });
  wait_for_previous_kernel();

  float squares[config.tokens] = {};
  for_each_load([&](Float2& pair, int slab, int token, int column) {
    const auto* in = static_cast<const Select<normed, Residual, Half>*>(params.in);
    const bool repeats = slab * config.warps() + warp >= config.across;
    const Float2 value = load_two(in + token * width + column) * (repeats ? 0.0F : 1.0F);
    DT_UNROLL
    for (int each = 0; each < config.tokens; ++each) {
      if (each == token) squares[each] += value.x * value.x + value.y * value.y;
    }
    pair = pair * value;
  });
  if constexpr (normed) {
    auto* of_warps = shared_at<float>(config.shared().squares);
    DT_UNROLL
    for (int token = 0; token < config.tokens; ++token) {
      const float sum = sum_lanes(squares[token]);
      if (lane_index() == 0) of_warps[token * config.warps() + warp] = sum;
    }
    sync_block();
    DT_UNROLL
    for (int each = 0; each < config.tokens; ++each) {
      const float share = lane_index() < config.warps() ? of_warps[each * config.warps() + lane_index()] : 0;
      const float scale = inverse_rms(share, width, params.norm.epsilon);
      for_each_load([&](Float2& pair, int, int token, int) {
        if (token == each) pair = pair * scale;
      });
    }
  }
  DT_UNROLL
  for (int i = 0; i < config.slabs_per_warp; ++i) operands[i].set(x[i]);
}

/// Registers cannot be indexed dynamically, so a rolled loop rotates each value through element 0.
template <class T, int count>
DT_DEVICE void rotate_left(T (&values)[count]) {
  const T first = values[0];
  DT_UNROLL
  for (int i = 1; i < count; ++i) values[i - 1] = values[i];
  values[count - 1] = first;
}

template <QuantGemv config>
DT_DEVICE void run(const QuantGemv::Params& params) {
  using Weights = Slab<config.storage, Share::fragments>;
  constexpr int own = config.slabs_per_warp;
  constexpr int bytes = Weights::format.bytes();
  constexpr int pairs = config.tokens * slab_rows / 2;  // Of results, in a band.
  const int warp = warp_index();
  const int all_bands = params.results.rows / slab_rows;
  const int bands = ceil_div(all_bands - block_x(), blocks_in_x());
  const auto band_of = [](int turn) { return block_x() + turn * blocks_in_x(); };

  // The warp's `i`th slab, counted from the start of the block's band number `turn`.
  const auto slab = [&](int turn, int i) {
    return params.weight +
           i64{band_of(turn + i / own) * config.across + own_slab<config>(warp, i % own)} * bytes;
  };
  release_next_kernel();
  Weights next = Weights::at(slab(0, 0));
  DT_UNROLL
  for (int i = 1; i <= larger(config.prefetch, config.lookahead); ++i) {
    if (i / own < bands) prefetch<bytes>(slab(0, i));
  }
  load_codebook<config.storage, config.threads()>();
  InputFragment<config> operands[own];
  load_input<config>(params, warp, operands);

  const auto look_ahead = [&](int turn, int i) {
    if (turn + i / own < bands) prefetch<bytes>(slab(turn, i));
  };
  auto* partial = shared_at<Float2>(config.shared().sums);
  for (int turn = 0; turn < bands; ++turn) {
    RowSums<config.tokens> sums{};
    if constexpr (config.rolled != 0) {
      DT_LOOP
      for (int i = 1; i <= own; ++i) {
        const Weights now = next;
        if (turn + i / own < bands) next = Weights::at(slab(turn, i));
        if constexpr (config.lookahead > 0) look_ahead(turn, i + config.lookahead);
        operands[0].add_products(sums, now);
        rotate_left(operands);
      }
    } else {
      DT_UNROLL
      for (int i = 0; i < own; ++i) {
        const Weights now = next;
        if (turn + (i + 1) / own < bands) next = Weights::at(slab(turn, i + 1));
        if constexpr (config.lookahead > 0) look_ahead(turn, i + 1 + config.lookahead);
        operands[i].add_products(sums, now);
      }
    }
    // Member t of a quad gets the sums of token t.
    float of_rows[2][config.tokens];
    DT_UNROLL
    for (int token = 0; token < config.tokens; ++token) {
      of_rows[0][token] = sums.of_token[token].x;
      of_rows[1][token] = sums.of_token[token].y;
    }
    const auto of_quad = [](const float* values) {
      return sum_lanes<4 / config.tokens, config.tokens>(sum_to_each_lane<config.tokens>(values));
    };
    const Float2 whole{of_quad(of_rows[0]), of_quad(of_rows[1])};
    if (member_index() < config.tokens)
      partial[(warp * config.bands + turn) * pairs + member_index() * slab_rows / 2 + quad_index()] = whole;
  }
  sync_block();

  for (int pair = thread_index(); pair < bands * pairs; pair += config.threads()) {
    Float2 sums{};
    DT_UNROLL
    for (int each = 0; each < config.warps(); ++each)
      sums = sums + partial[each * config.bands * pairs + pair];
    const int index = pair % pairs * 2;
    write_result<config.epilogue>(
        params.results,
        {.token = index / slab_rows, .row = band_of(pair / pairs) * slab_rows + index % slab_rows}, sums);
  }
}

}  // namespace deltatune::kernels
