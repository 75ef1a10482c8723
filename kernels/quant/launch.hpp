// The constants, arguments and shared memory of the kernels for quantised weights.
#pragma once

#include "kernels/gemm/launch.hpp"

namespace deltatune::kernels {

struct Repack {
  static constexpr const char* source = "kernels/quant/repack.cuh";
  static constexpr const char* name = "Repack";

  struct Params {
    const u8* blocks;
    u8* slabs;
  };

  Storage storage;

  static constexpr int threads() { return quarters * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

struct Dequantize {
  static constexpr const char* source = "kernels/quant/dequantize.cuh";
  static constexpr const char* name = "Dequantize";
  static constexpr int warps = 4;
  static constexpr int weights_per_block = warps * slab_weights;

  /// Sixteen bytes of padding per quarter, with the row order in dequantize.cuh, keep a warp's stores in
  /// different banks.
  static constexpr int quarter_stride = quarter_columns + vector_size;
  static constexpr int row_stride = quarters * quarter_stride;
  static constexpr int slab_stride = slab_rows * row_stride;

  struct Params {
    const u8* weight;
    Half* out;
    int rows, columns;
    bool gated;  ///< Gate and up rows are interleaved, and come out gate above up.
  };

  Storage storage;

  static constexpr int threads() { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const {
    return storage.layout == Storage::slabs ? warps * slab_stride * 2 : 0;
  }
};

/// Where a quantised GEMM writes its results.
struct Results {
  void* out;  ///< Partial sums are [split][token][row].
  int out_stride;
  int tokens;
  int rows;  ///< Weight rows.
};

struct SplitKReduce {
  static constexpr const char* source = "kernels/quant/split_k_reduce.cuh";
  static constexpr const char* name = "SplitKReduce";

  struct Params {
    const float* partial_sums;
    int splits;
    Results results;
  };

  int epilogue;

  static constexpr int threads() { return 256; }
  static constexpr int shared_bytes() { return 0; }
};

/// 64 activations of a token, quantized to int8 for dp4a.
struct alignas(16) Int8Activations {
  u32 codes[4][steps_per_quarter];  ///< Indexed by the quad member that holds these columns of a slab.
  float scales[2];                  ///< One for every 32 activations.
  u32 sums[2];  ///< Likewise, in f32. For weights with an offset for each step: the two steps' means, as
                ///< Halves.
};

struct QuantizeInt8 {
  static constexpr const char* source = "kernels/quant/quantize_int8.cuh";
  static constexpr const char* name = "QuantizeInt8";

  struct Params {
    const Half* in;
    Int8Activations* out;
  };

  int groups;         ///< Per token.
  int in_fours;       ///< As for step_column.
  int means_by_step;  ///< See Int8Activations::sums.

  static constexpr QuantizeInt8 for_weights(SlabFormat format, int inputs) {
    return {inputs / 32, format.has_codebook() ? 1 : 0,
            format.has_offset() && format.group == step_columns ? 1 : 0};
  }

  static constexpr int threads() { return 128; }
  static constexpr int shared_bytes() { return 0; }
};

/// A token's activations for one slab's columns, quantized to int8 under one scale for tensor cores.
struct alignas(16) Int8Slab {
  u32 codes[quarters][4][steps_per_quarter];  ///< As in Int8Activations.
  u32 means[2 * quarters];                    ///< Of each step's codes, as Halves.
  float scale;
  float rescale;  ///< The previous slab's scale over this one's.
  u32 padding[6];
};

struct QuantizeInt8Slabs {
  static constexpr const char* source = "kernels/quant/quantize_int8_slabs.cuh";
  static constexpr const char* name = "QuantizeInt8Slabs";
  static constexpr int warps = 4;

  struct Params {
    const Half* in;
    Int8Slab* out;
  };

  int across;    ///< Slabs for each token.
  int in_fours;  ///< As for step_column.

  static constexpr int threads() { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

struct QuantGemv {
  static constexpr const char* source = "kernels/quant/gemv.cuh";
  static constexpr const char* name = "QuantGemv";
  static constexpr int most_tokens = 4;

  struct Params {
    const void* in;  ///< As for Gemv.
    Norm norm;
    const u8* weight;
    Results results;
  };

  Storage storage;
  int epilogue;
  int across;  ///< Slabs in a band.
  int slabs_per_warp;
  int prefetch;    ///< Further slabs that a warp prefetches into L2 while the previous kernel runs.
  int lookahead;   ///< And those that it keeps prefetching, beyond the one that it loads.
  int tokens = 1;  ///< A power of two.
  int rolled = 0;  ///< A warp takes its slabs in a loop. Unrolled, it loads them all at once.
  int bands = 32;  ///< The most that a block takes.

  struct Shared {
    int sums, squares, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout{storage.codebook_bytes()};
    return {.sums = layout.floats(warps() * bands * tokens * slab_rows),
            .squares = layout.floats(warps() * tokens),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int warps() const { return ceil_div(across, slabs_per_warp); }
  [[nodiscard]] constexpr int threads() const { return warps() * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct QuantGemm {
  static constexpr const char* source = "kernels/quant/gemm.cuh";
  static constexpr const char* name = "QuantGemm";

  struct Params {
    const void* in;  ///< Halves, Int8Activations or Int8Slabs.
    const u8* weight;
    int across;  ///< Slabs in a band.
    Results results;
  };

  Storage storage;
  int epilogue;
  int tensor_cores;
  int in_bytes;  ///< The activations are int8, for dp4a.
  int tile_tokens;
  int warps;
  int bands_per_warp;
  int stages;
  int has_whole_tiles = 0;  ///< Of tokens, so that no copy needs a test.

  [[nodiscard]] constexpr int tile_bands() const { return warps * bands_per_warp; }
  [[nodiscard]] constexpr int quarter_bytes() const {
    return in_bytes != 0 ? sizeof(Int8Activations) : quarter_columns * 2;
  }

  /// A stage is [quarter][token]. Both strides are odd multiples of 16 bytes, which spreads either over the
  /// banks. Against a codebook, tensor cores read 32 bytes of each of four tokens at a time.
  [[nodiscard]] constexpr int token_stride() const {
    const bool reads_in_fours = tensor_cores != 0 && storage.format().has_codebook();
    return quarter_bytes() | (reads_in_fours ? 32 : 16);
  }
  [[nodiscard]] constexpr int quarter_stride() const { return (tile_tokens | 1) * token_stride(); }
  [[nodiscard]] constexpr int stage_offset(int stage) const {
    return storage.codebook_bytes() + stage * (quarters * quarter_stride());
  }

  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return stage_offset(stages); }
};

struct QuantGemmInt8 {
  static constexpr const char* source = "kernels/quant/gemm_int8.cuh";
  static constexpr const char* name = "QuantGemmInt8";
  static constexpr int stages = 2;

  /// A stage has an Int8Slab for each token. The padding spreads them over the banks.
  static constexpr int token_bytes = sizeof(Int8Slab);
  static constexpr int token_stride = token_bytes + 16;

  using Params = QuantGemm::Params;

  Storage storage;
  int epilogue;
  int tile_tokens;
  int warps;
  int bands_per_warp;
  int async_copy;  ///< Without cp.async, activations pass through registers.

  [[nodiscard]] constexpr int tile_bands() const { return warps * bands_per_warp; }
  [[nodiscard]] constexpr int stage_offset(int stage) const {
    return storage.codebook_bytes() + stage * (tile_tokens * token_stride);
  }

  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return stage_offset(stages); }
};

struct QuantGemmWgmma {
  static constexpr const char* source = "kernels/quant/gemm_wgmma.cuh";
  static constexpr const char* name = "QuantGemmWgmma";
  static constexpr int most_stages = 8;
  static constexpr int warps = 8;  ///< Consumer warps, each with a band.
  static constexpr int tile_rows = warps * slab_rows;
  static constexpr int weight_stages = 2;

  struct Params {
    TensorMap in;  ///< In boxes of a tile's tokens.
    const u8* weight;
    int across;  ///< Slabs in a band.
    int splits;
    Results results;
  };

  Storage storage;
  int epilogue;
  int tile_tokens;
  int stages;  ///< Pipeline stages, each a quarter's activations.

  struct Shared {
    int in, weight, in_pipeline, weight_pipeline, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout{storage.codebook_bytes()};
    return {.in = layout.tile(stages * tile_tokens, quarter_columns),
            .weight = layout.take(weight_stages * warps * storage.format().bytes(), 16),
            .in_pipeline = layout.barriers(2 * stages),
            .weight_pipeline = layout.barriers(2 * weight_stages),
            .bytes = layout.bytes};
  }

  static constexpr int threads() { return warps * warp_size + warpgroup_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

}  // namespace deltatune::kernels
