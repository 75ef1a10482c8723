// The constants, arguments and shared memory of the kernels that multiply FP8 weights by FP8 activations.
//
// Tensor cores multiply a block of 128 columns at a time, and its product is then added to an f32 accumulator
// (promotion). A block has a scale for each weight row and one for each token. Promotion applies the row's.
// The token's is the unit that the accumulator counts in: before each block, the accumulator is multiplied by
// the old unit over the new one. That needs nothing from the tensor cores, so it is done while they work.
#pragma once

#include "kernels/quant/launch.hpp"

namespace deltatune::kernels {

constexpr int fp8_block_columns = block_size(WeightType::fp8).weights;
constexpr int fp8_blocks_per_slab = slab_columns / fp8_block_columns;
constexpr Storage fp8_slabs{Storage::slabs, static_cast<int>(WeightType::fp8)};
constexpr int fp8_slab_bytes = fp8_slabs.format().bytes();

/// Tiles and TMA move Halves, so they see a block's codes as this many.
constexpr int fp8_block_halves = fp8_block_columns / 2;

/// Every 16 columns of `codes`, and every 16 tokens of `factors`, are in the order of `step_column`. So the
/// columns match a slab's, and a lane's factors are neighbours.
struct Fp8Activations {
  u8* codes;          ///< [token][column]
  float* factors;     ///< [block][token]: the changes of unit. One more row leads from the last unit to 1.
  int padded_tokens;  ///< Of both. The padding is never written, and reaches only results that are dropped.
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

  [[nodiscard]] constexpr int blocks() const { return width / fp8_block_columns; }
  [[nodiscard]] constexpr int rounds() const { return ceil_div(width / step_columns, 512); }
  [[nodiscard]] constexpr int threads() const {
    return round_up(ceil_div(width / step_columns, rounds()), warp_size);
  }
  [[nodiscard]] constexpr int shared_bytes() const { return (warp_size + blocks()) * 4; }
};

struct RequantizeFp8 {
  static constexpr const char* source = "kernels/fp8/requantize.cuh";
  static constexpr const char* name = "RequantizeFp8";
  static constexpr int warps = 4;

  struct Params {
    const u8* weight;
    u8* out;
    int slabs;
  };

  Storage storage;

  [[nodiscard]] constexpr int resident_blocks() const { return storage.format().stored_bits == 4 ? 5 : 4; }
  static constexpr int threads() { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return storage.codebook_bytes(); }
};

struct Fp8GemmParams {
  Fp8Activations in;
  const u8* weight;
  int across;  ///< Slabs in a band.
  Results results;

  [[nodiscard]] constexpr int blocks() const { return across * fp8_blocks_per_slab; }
  [[nodiscard]] constexpr const float* factors(int block, int token) const {
    return in.factors + (block * in.padded_tokens + token);
  }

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
    int codes, factors, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.codes = layout.tile(stages * tile_tokens, fp8_block_halves),
            .factors = layout.floats(stages * tile_tokens),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int tile_bands() const { return warps * bands_per_warp; }
  static constexpr int threads() { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct Fp8GemmWgmma {
  static constexpr const char* source = "kernels/fp8/gemm_wgmma.cuh";
  static constexpr const char* name = "Fp8GemmWgmma";
  static constexpr int warps = 8;  ///< Consumer warps, each with a band.
  static constexpr int tile_rows = warps * slab_rows;

  struct Params {
    TensorMap codes;  ///< In boxes of `box_tokens`,
    TensorMap out;    ///< and of `half_tokens`.
    Fp8GemmParams product;
    int whole_tiles;  ///< The first tasks. Each other one is half a tile.
    int tasks;
  };

  int epilogue;
  int tile_tokens;
  int multicast;

  [[nodiscard]] constexpr int cluster_blocks() const { return multicast != 0 ? 2 : 1; }
  [[nodiscard]] constexpr int box_tokens() const { return half_tokens() / cluster_blocks(); }
  [[nodiscard]] constexpr int half_tokens() const { return tile_tokens / 2; }

  /// As many as fit. A stage has a block of the tile's activations, and a weight stage a slab for each warp.
  [[nodiscard]] constexpr int stages() const { return tile_tokens > 128 ? 4 : 7; }
  [[nodiscard]] constexpr int weight_stages() const { return tile_tokens > 128 ? 2 : 3; }

  struct Shared {
    int codes, factors, weight, pipeline, weight_pipeline, written, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.codes = layout.tile(stages() * tile_tokens, fp8_block_halves),
            .factors = layout.floats(stages() * tile_tokens),
            .weight = layout.take(weight_stages() * warps * fp8_slab_bytes, 128),
            .pipeline = layout.barriers(2 * stages()),
            .weight_pipeline = layout.barriers(2 * weight_stages()),
            .written = layout.barriers(stages()),
            .bytes = layout.bytes};
  }

  static constexpr int threads() { return warps * warp_size + warpgroup_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

}  // namespace deltatune::kernels
