// The constants, arguments and shared memory of the kernels in and around the projections.
#pragma once

#include "kernels/common/storage.hpp"
#include "kernels/deltanet/mixer.hpp"

namespace deltatune::kernels {

/// What a GEMM does with its accumulator. Not an enum class, because a kernel's constants reach it as plain
/// ints.
struct Epilogue {
  enum : int {
    store,
    add_to_residual,
    swiglu,        ///< The weight has twice the rows, gate above up, and the result is silu(gate) up.
    logits,        ///< In f32.
    partial_sums,  ///< In f32, of one split-K share.
    convolve,      ///< DeltaNet's convolution, giving normalised q, k and v.
  };
};

struct Norm {
  const float* scale;  ///< 1 + w
  float epsilon;
};

struct RmsNorm {
  static constexpr const char* source = "kernels/gemm/rms_norm.cuh";
  static constexpr const char* name = "RmsNorm";

  struct Params {
    const void* residual;
    Norm norm;
    Half* out;
    int rows;
  };

  int width;
  int warps_per_row;

  [[nodiscard]] constexpr int rows() const { return warps_per_row == 1 ? 4 : 1; }  ///< Per block.
  [[nodiscard]] constexpr int threads() const { return rows() * warps_per_row * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const {
    return warps_per_row == 1 ? 0 : warp_size * sizeof(float);
  }
};

struct SwiGlu {
  static constexpr const char* source = "kernels/gemm/swiglu.cuh";
  static constexpr const char* name = "SwiGlu";

  struct Params {
    const Half* gate_and_up;
    Half* out;
    int rows;
  };

  int width;

  static constexpr int threads() { return 256; }
  static constexpr int shared_bytes() { return 0; }
};

struct Gemv {
  static constexpr const char* source = "kernels/gemm/gemv.cuh";
  static constexpr const char* name = "Gemv";

  struct Params {
    const void* in;  ///< A row of the residual, to be normed, unless the result is added to the residual.
    Norm norm;
    const void* weight;
    void* out;
    int outputs;
    int out_stride;
  };

  int inputs;
  int epilogue;
  int warps;
  int outputs_per_warp;
  Storage storage;  ///< Halves or blocks.

  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

struct SkinnyGemm {
  static constexpr const char* source = "kernels/gemm/skinny_gemm.cuh";
  static constexpr const char* name = "SkinnyGemm";
  static constexpr int depth = 32;  ///< Inputs that a warp loads at a time.

  struct Params {
    Gemv::Params product;
    int tokens;
  };

  int inputs;
  int epilogue;
  int eights;  ///< Groups of eight tokens in a tile.
  int warps;

  struct Shared {
    int sums, squares, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.sums = layout.floats(warps * eights * warp_size * 4),
            .squares = layout.floats(warps * eights * 8),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int resident_blocks() const { return 16 / warps; }

  /// As many as a warp has registers for. The norm takes some.
  [[nodiscard]] constexpr int rounds_in_flight() const {
    return (epilogue == Epilogue::add_to_residual ? 8 : 4) / eights;
  }
  [[nodiscard]] constexpr int block_outputs() const { return epilogue == Epilogue::swiglu ? 8 : 16; }
  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

/// The constants that GemmMma and GemmWgmma share.
struct GemmShape {
  static constexpr int depth = 64;  ///< Inputs (K) per pipeline stage.

  int epilogue;
  int tile_rows;
  int tile_columns;  ///< Rows of the weight.
  int stages;
  int normed_inputs;  ///< K rounded up to whole stages if the norm is fused, otherwise 0.
  DeltaHeads heads;   ///< Only for Epilogue::convolve.

  [[nodiscard]] constexpr bool norms() const { return normed_inputs > 0; }
  [[nodiscard]] constexpr bool convolves() const { return epilogue == Epilogue::convolve; }
  [[nodiscard]] constexpr int tile_outputs() const {
    return epilogue == Epilogue::swiglu ? tile_columns / 2 : tile_columns;
  }
  [[nodiscard]] constexpr int in_at(int pipeline, u32 step) const {
    return pipeline + step % stages * tile_rows * depth * 2;
  }
  [[nodiscard]] constexpr int weight_at(int pipeline, u32 step) const {
    return pipeline + step % stages * tile_columns * depth * 2;
  }
};

struct GemmParams {
  int rows, outputs, inputs;
  Norm norm;
  DeltaMixer mixer;  ///< Only for Epilogue::convolve.
};

struct GemmMma {
  static constexpr const char* source = "kernels/gemm/gemm_mma.cuh";
  static constexpr const char* name = "GemmMma";

  struct Params {
    GemmParams product;
    const Half* in;
    const Half* weight;
    void* out;
    int out_stride;
  };

  GemmShape shape;

  struct Shared {
    int in, weight, norm_weights, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.in = layout.tile(shape.stages * shape.tile_rows, GemmShape::depth),
            .weight = layout.tile(shape.stages * shape.tile_columns, GemmShape::depth),
            .norm_weights = layout.take(shape.normed_inputs * 2, 16),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int threads() const { return shape.tile_columns; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct GemmWgmma {
  static constexpr const char* source = "kernels/gemm/gemm_wgmma.cuh";
  static constexpr const char* name = "GemmWgmma";

  struct Params {
    TensorMap in;      ///< In boxes of a tile's rows,
    TensorMap weight;  ///< of half its columns,
    TensorMap out;     ///< and of a warp's 16 rows.
    GemmParams product;
    bool weight_is_scratch;
  };

  GemmShape shape;
  int take_turns;  ///< Ping-pong: of two warpgroups, one runs its tile's epilogue while the other multiplies.
  int splits = 1;  ///< Split-K. More than one rules out ping-pong, and a block has only one tile.

  struct Shared {
    int in, weight, out, partial_sums, norm_weights, pipeline, turns, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.in = layout.tile(shape.stages * shape.tile_rows, GemmShape::depth),
            .weight = layout.tile(shape.stages * shape.tile_columns, GemmShape::depth),
            .out = shape.convolves() ? layout.tile(teams() * shape.tile_rows, shape.tile_columns)
                                     : layout.tile(2 * warps() * 16, 64),
            .partial_sums = layout.floats(ceil_div(warps(), splits) * (splits - 1) * 16 * shape.tile_columns),
            .norm_weights = layout.take(shape.normed_inputs * 2, 16),
            .pipeline = layout.barriers(2 * shape.stages),
            .turns = layout.barriers(2),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int cluster_blocks() const { return splits; }
  [[nodiscard]] constexpr int teams() const { return take_turns != 0 ? 2 : 1; }
  [[nodiscard]] constexpr int warps_per_tile() const { return take_turns != 0 ? 4 : shape.tile_rows / 16; }
  [[nodiscard]] constexpr int warps() const { return teams() * warps_per_tile(); }

  /// The 16-row accumulators of each warp.
  [[nodiscard]] constexpr int bands() const { return shape.tile_rows / 16 / warps_per_tile(); }
  [[nodiscard]] constexpr int threads() const { return warps() * warp_size + warpgroup_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

}  // namespace deltatune::kernels
