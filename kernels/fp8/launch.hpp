// The constants, arguments and shared memory of the kernels that multiply FP8 weights by FP8 activations.
//
// Tensor cores multiply a block of 128 columns at a time. That product is multiplied by the block's scales,
// one for each token and one for each weight row, and added to an f32 accumulator (promotion).
//
// A file has weight scales by tile of 128 rows or by row. Either way, those of a tile's rows keep their
// ratios from block to block, which Fp8GemmWgmma relies on.
#pragma once

#include "kernels/quant/launch.hpp"

namespace deltatune::kernels {

constexpr int fp8_block_columns = block_size(WeightType::fp8).weights;
constexpr int fp8_blocks_per_slab = slab_columns / fp8_block_columns;
constexpr int fp8_tile_rows = fp8_block_columns;  ///< A file's tiles are square.
constexpr int fp8_tile_bands = fp8_tile_rows / slab_rows;
constexpr Storage fp8_slabs{Storage::slabs, static_cast<int>(WeightType::fp8)};
constexpr int fp8_slab_bytes = fp8_slabs.format().bytes();

/// Tiles and TMA move Halves, so they see a block's codes as this many.
constexpr int fp8_block_halves = fp8_block_columns / 2;

struct Fp8Activations {
  /// The padding reaches only results that are dropped.
  static constexpr int token_alignment = 256;

  u8* codes;      ///< [token][column]. Each quarter is in a slab's order: member, step, `step_column`.
  float* scales;  ///< [block][token]
  int padded_tokens;

  [[nodiscard]] constexpr float* scale(int block, int token) const {
    return scales + (block * padded_tokens + token);
  }
};

struct QuantizeFp8 {
  static constexpr const char* source = "kernels/fp8/quantize.cuh";
  static constexpr const char* name = "QuantizeFp8";

  struct Params {
    const Half* in;
    Norm norm;
    Fp8Activations out;
  };

  int width;
  int normed;

  [[nodiscard]] constexpr int rounds() const { return ceil_div(width / step_columns, 512); }
  [[nodiscard]] constexpr int threads() const {
    return round_up(ceil_div(width / step_columns, rounds()), warp_size);
  }
  static constexpr int shared_bytes() { return warp_size * 4; }
};

struct RequantizeFp8 {
  static constexpr const char* source = "kernels/fp8/requantize.cuh";
  static constexpr const char* name = "RequantizeFp8";
  static constexpr int warps = fp8_tile_bands;

  struct Params {
    const u8* weight;
    u8* out;
    int bands;
  };

  Storage storage;

  static constexpr int resident_blocks() { return 2; }
  static constexpr int threads() { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const {
    return storage.codebook_bytes() + fp8_blocks_per_slab * warps * 4;
  }
};

struct Fp8GemmParams {
  Fp8Activations in;
  const u8* weight;
  int across;  ///< Slabs in a band.
  Results results;

  [[nodiscard]] constexpr int blocks() const { return across * fp8_blocks_per_slab; }

  /// Bands past the last repeat it.
  [[nodiscard]] constexpr const u8* slab(int band, int index) const {
    return weight + (i64{smaller(band, results.rows / slab_rows - 1)} * across + index) * fp8_slab_bytes;
  }
};

struct Fp8GemmMma {
  static constexpr const char* source = "kernels/fp8/gemm_mma.cuh";
  static constexpr const char* name = "Fp8GemmMma";
  static constexpr int warps = 8;
  static constexpr int stages = 3;

  using Params = Fp8GemmParams;

  int epilogue;
  int tile_tokens;
  int bands_per_warp;

  struct Shared {
    int codes, scales, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.codes = layout.take(stages * tile_tokens * fp8_block_columns, 128),
            .scales = layout.floats(stages * tile_tokens),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int tile_bands() const { return warps * bands_per_warp; }
  static constexpr int threads() { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct Fp8GemmWgmma {
  static constexpr const char* source = "kernels/fp8/gemm_wgmma.cuh";
  static constexpr const char* name = "Fp8GemmWgmma";
  static constexpr int warps = 8;  ///< Consumer warps, each with 16 tokens.
  static constexpr int tile_tokens = warps * 16;
  static constexpr int tile_rows = 2 * fp8_tile_rows;
  static constexpr int stages = 4;
  static constexpr int band_bytes = slab_rows * fp8_block_columns;  ///< In a stage.

  struct Params {
    TensorMap codes;  ///< In boxes of `tile_tokens`,
    TensorMap out;    ///< and of a warp's tokens.
    Fp8GemmParams product;
    Fp8Activations quantized;  ///< In place of `out`, if it `quantizes`.
    int whole_tiles;           ///< The first tasks. Each other one is half a tile.
    int tasks;
    bool weight_is_scratch;
  };

  int epilogue;
  int multicast;
  int quantizes;  ///< SwiGLU's results, a block for each token of a tile. No tile may be halved.

  [[nodiscard]] constexpr int cluster_blocks() const { return multicast != 0 ? 2 : 1; }

  struct Shared {
    int weight, codes, out, token_scales, weight_scales, pipeline, bytes;
  };

  static constexpr Shared shared() {
    SharedLayout layout;
    return {.weight = layout.tile(stages * tile_rows, fp8_block_halves),
            .codes = layout.tile(stages * tile_tokens, fp8_block_halves),
            .out = layout.tile(2 * tile_tokens, 64),
            .token_scales = layout.floats(stages * tile_tokens),
            .weight_scales = layout.floats(stages * 2 * 4),
            .pipeline = layout.barriers(2 * stages),
            .bytes = layout.bytes};
  }

  static constexpr int threads() { return warps * warp_size + warpgroup_size; }
  static constexpr int shared_bytes() { return shared().bytes; }
};

}  // namespace deltatune::kernels
