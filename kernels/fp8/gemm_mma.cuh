// An FP8 GEMM on mma.sync. A thread block takes a tile of tokens by a few bands, and its warps divide the
// bands. They share the activations in shared memory, and each loads its own weights straight into registers,
// one block of columns ahead.
// Grid: tiles of tokens, tiles of bands.
#pragma once

#include "kernels/fp8/blocks.cuh"
#include "kernels/quant/epilogue.cuh"

namespace deltatune::kernels {

/// A lane's share of one block of a band.
struct Fp8Weights {
  Packed codes[2][2];  ///< By quarter and row.
  Float2 scales;

  static DT_DEVICE Fp8Weights at(const u8* slab, int block) {
    u32 scales[2];
    stream_words<2>(scales, slab + fp8_scales_offset(quad_index(), block));
    Fp8Weights weights{.scales = {float_from_bits(scales[0]), float_from_bits(scales[1])}};
    DT_UNROLL
    for (int i = 0; i < 4; ++i)
      stream_words<4>(weights.codes[i % 2][i / 2].pairs,
                      slab + fp8_offset(2 * block + i % 2, i / 2, lane_index()));
    return weights;
  }

  /// Multiplies by eight tokens, and promotes. The lane has the scales of two of them.
  DT_DEVICE void add_product(float* sums, const Packed (&x)[2], Float2 token_scales) const {
    float product[4] = {};
    DT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int quarter = i / 2, step = i % 2 * 2;
      const auto& [even, odd] = codes[quarter];
      const u32 a[4] = {even.pairs[step], odd.pairs[step], even.pairs[step + 1], odd.pairs[step + 1]};
      mma_e4m3(product, a, x[quarter].pairs[step], x[quarter].pairs[step + 1]);
    }
    DT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const float scale = (i < 2 ? scales.x : scales.y) * (i % 2 == 0 ? token_scales.x : token_scales.y);
      sums[i] = multiply_add(product[i], scale, sums[i]);
    }
  }
};

/// The tile's activations for one block of columns, in shared memory.
template <Fp8GemmMma config>
struct Fp8Stage {
  static constexpr int tokens = config.tile_tokens;

  Half* codes;  ///< [quarter][token], so that a warp reads eight tokens' quarter in one piece.
  float* scales;

  static DT_DEVICE Fp8Stage of(u32 block) {
    const int first = block % Fp8GemmMma::stages * tokens;
    return {shared_at<Half>(config.shared().codes) + first * fp8_block_halves,
            shared_at<float>(config.shared().scales) + first};
  }

  [[nodiscard]] DT_DEVICE Half* quarter(int which, int token) const {
    return codes + (which * tokens + token) * (quarter_columns / 2);
  }

  DT_DEVICE void start_copy(const Fp8GemmParams& params, int first_token, int block) const {
    if (block < params.blocks()) {
      const i64 stride = params.blocks() * fp8_block_halves;
      const Half* from =
          reinterpret_cast<const Half*>(params.in.codes) + first_token * stride + block * fp8_block_halves;
      for_each_vector<tokens, fp8_block_halves, config.threads()>([&](int token, int column) {
        constexpr int width = quarter_columns / 2;
        copy_async(quarter(column / width, token) + column % width, from + token * stride + column);
      });
      if (const int token = 4 * thread_index(); token < tokens)
        copy_async(scales + token, params.in.scale(block, first_token + token));
    }
    commit_copies();
  }
};

template <Fp8GemmMma config>
DT_DEVICE void run(const Fp8GemmMma::Params& params) {
  using Stage = Fp8Stage<config>;
  constexpr int bands = config.bands_per_warp;
  constexpr int ahead = Fp8GemmMma::stages - 1;
  const int first_token = block_x() * config.tile_tokens;
  const int first_band = (block_y() * Fp8GemmMma::warps + warp_index()) * bands;
  const auto weights_of = [&](int band, int block) {
    return Fp8Weights::at(params.slab(first_band + band, block / fp8_blocks_per_slab),
                          block % fp8_blocks_per_slab);
  };
  wait_for_previous_kernel();
  release_next_kernel();

  Fp8Weights next[bands];
  DT_UNROLL
  for (int band = 0; band < bands; ++band) next[band] = weights_of(band, 0);
  for (int block = 0; block < ahead; ++block) Stage::of(block).start_copy(params, first_token, block);

  float sums[bands][config.tile_tokens / 2] = {};
  for (int block = 0; block < params.blocks(); ++block) {
    wait_for_copies<ahead - 1>();
    sync_block();
    Stage::of(block + ahead).start_copy(params, first_token, block + ahead);
    const Stage stage = Stage::of(block);
    Fp8Weights now[bands];
    DT_UNROLL
    for (int band = 0; band < bands; ++band) {
      now[band] = next[band];
      next[band] = weights_of(band, smaller(block + 1, params.blocks() - 1));
    }
    DT_UNROLL
    for (int token = 0; token < config.tile_tokens; token += 8) {
      const Packed x[2] = {load_packed(stage.quarter(0, token) + lane_index() * vector_size),
                           load_packed(stage.quarter(1, token) + lane_index() * vector_size)};
      const Float2 scales = load_two(stage.scales + token + 2 * member_index());
      DT_UNROLL
      for (int band = 0; band < bands; ++band) now[band].add_product(sums[band] + token / 2, x, scales);
    }
  }

  DT_UNROLL
  for (int band = 0; band < bands; ++band) {
    write_fragments<config.epilogue, config.tile_tokens>(params.results, 0, first_band + band, first_token,
                                                         sums[band]);
  }
}

}  // namespace deltatune::kernels
