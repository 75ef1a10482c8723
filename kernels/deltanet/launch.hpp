// The constants, arguments and shared memory of each DeltaNet kernel.
#pragma once

#include "kernels/deltanet/mixer.hpp"

namespace deltatune::kernels {

struct Convolve {
  static constexpr const char* source = "kernels/deltanet/convolve.cuh";
  static constexpr const char* name = "Convolve";
  using Params = DeltaMixer;

  DeltaHeads heads;
  int run;      ///< Tokens per thread.
  int spacing;  ///< Tokens from one run to the next. The GEMM's epilogue has convolved those in between.

  static constexpr int threads() { return 128; }
  static constexpr int shared_bytes() { return 0; }
};

struct GatedNorm {
  static constexpr const char* source = "kernels/deltanet/gated_norm.cuh";
  static constexpr const char* name = "GatedNorm";
  using Params = DeltaMixer;

  DeltaHeads heads;

  static constexpr int threads() { return 256; }
  static constexpr int shared_bytes() { return 0; }
};

struct Recurrence {
  static constexpr const char* source = "kernels/deltanet/recurrence.cuh";
  static constexpr const char* name = "Recurrence";
  using Params = DeltaMixer;
  static constexpr int batch = 8;  ///< Tokens staged at a time.

  DeltaHeads heads;
  int j_splits;

  struct Shared {
    int q, k, v, gates, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.q = layout.floats(batch * delta_dim),
            .k = layout.floats(batch * delta_dim),
            .v = layout.floats(batch * width()),
            .gates = layout.floats(batch * 2),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int width() const { return delta_dim / j_splits; }
  [[nodiscard]] constexpr int threads() const { return 8 * width(); }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct DeltaStep {
  static constexpr const char* source = "kernels/deltanet/step.cuh";
  static constexpr const char* name = "DeltaStep";
  static constexpr int lookahead = 8;  ///< Prefetch distance in sequences: about one wave of blocks.
  using Params = DeltaMixer;

  DeltaHeads heads;
  int tokens;  ///< The most tokens of a sequence.
  int warps;

  struct Shared {
    int qkv, out, gates, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.qkv = layout.floats(tokens * qkv_width()),
            .out = layout.floats(tokens * heads.group() * delta_dim),
            .gates = layout.floats(tokens * heads.group() * 2),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int resident_blocks() const { return warps < 16 ? 2 : 1; }
  [[nodiscard]] constexpr int qkv_width() const { return (2 + heads.group()) * delta_dim; }
  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct SaveLog {
  static constexpr const char* source = "kernels/deltanet/save_log.cuh";
  static constexpr const char* name = "SaveLog";

  struct Params {
    const SequenceInfo* infos;
    const DeltaLog* logs;
    const Half* projected;  ///< [DeltaNet layer][row]
    int rows;
  };

  DeltaHeads heads;

  static constexpr int threads() { return 256; }
  static constexpr int shared_bytes() { return 0; }
};

struct ReplayLog {
  static constexpr const char* source = "kernels/deltanet/replay_log.cuh";
  static constexpr const char* name = "ReplayLog";
  static constexpr int most_layers = 64;

  struct Params {
    const SequenceInfo* infos;
    const DeltaLog* logs;
    int first_layer;
    DeltaWeights weights[most_layers];
  };

  DeltaHeads heads;

  [[nodiscard]] constexpr DeltaStep step() const { return {heads, most_round_tokens, 8}; }
  [[nodiscard]] constexpr int resident_blocks() const { return step().resident_blocks(); }
  [[nodiscard]] constexpr int threads() const { return step().threads(); }
  [[nodiscard]] constexpr int shared_bytes() const { return step().shared_bytes(); }
};

struct ChunkParams {
  DeltaMixer mixer;
  ChunkRecords records;
};

struct BlockSolve {
  static constexpr const char* source = "kernels/deltanet/block_solve.cuh";
  static constexpr const char* name = "BlockSolve";
  using Params = ChunkParams;

  DeltaHeads heads;
  int chunk;
  int operand_bytes;  ///< 4 for scalar arithmetic, 2 for WMMA.

  struct Shared {
    Padded k, q, scores;
    int places, gates, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.k = layout.padded(chunk, delta_dim, operand_bytes),
            .q = layout.padded(chunk, delta_dim, operand_bytes),
            .scores = layout.padded(chunk, chunk, 2),
            .places = layout.floats(16 * 16),
            .gates = layout.floats(2 * chunk),
            .bytes = layout.bytes};
  }

  static constexpr int resident_blocks() { return 3; }
  static constexpr int threads() { return 128; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct BlockScan {
  static constexpr const char* source = "kernels/deltanet/block_scan.cuh";
  static constexpr const char* name = "BlockScan";
  using Params = ChunkParams;

  DeltaHeads heads;
  int chunk;
  int j_splits;
  int operand_bytes;

  struct Shared {
    Padded state, k, q, mixing, values;
    int decays, places, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.state = layout.padded(delta_dim, width(), operand_bytes),
            .k = layout.padded(chunk, delta_dim, operand_bytes),
            .q = layout.padded(chunk, delta_dim, operand_bytes),
            .mixing = layout.padded(chunk, 2 * chunk, operand_bytes),
            .values = layout.padded(chunk, width(), operand_bytes),
            .decays = layout.floats(2 * chunk),
            .places = layout.floats(16 * 16),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int width() const { return delta_dim / j_splits; }
  static constexpr int threads() { return 256; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct Solve {
  static constexpr const char* source = "kernels/deltanet/solve.cuh";
  static constexpr const char* name = "Solve";
  using Params = ChunkParams;

  DeltaHeads heads;
  int chunk;
  int warps;  ///< One or two for every 16 tokens.

  struct Shared {
    int q, k, lower, diagonal, gates, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.q = layout.tile(chunk, delta_dim),
            .k = layout.tile(chunk, delta_dim),
            .lower = layout.tile(chunk, 64),
            .diagonal = layout.floats(chunk * 16),
            .gates = layout.floats(2 * chunk),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int resident_blocks() const { return 16 / warps; }
  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

/// A sequence is cut into `count` runs of whole chunks. Each is an affine map S' = M S + N of the state.
struct Segments {
  static constexpr int most = 32;

  int count;
  float* starts;  ///< [segment][value head] states. Slot s + 1 holds N of segment s until they are chained.
  Half* transitions;  ///< [segment][value head]: M, laid out like a state.
  int* remembers;     ///< [segment][value head]: 0 where M is not needed.

  [[nodiscard]] constexpr int length(int chunks) const { return ceil_div(chunks, count); }
  [[nodiscard]] constexpr int used(int chunks) const { return ceil_div(chunks, length(chunks)); }
};

/// The constants that Scan and Summarise share.
struct ScanShape {
  DeltaHeads heads;
  int chunk;
  int j_splits;
  int stages;
  int wgmma;    ///< wgmma with TMA; otherwise mma.sync with cp.async.
  int outputs;  ///< Whether to compute the tokens' outputs, or only advance the state.

  struct Stage {
    int k, v, mixing, q, bytes;
  };

  [[nodiscard]] constexpr Stage stage() const {
    SharedLayout layout;
    return {.k = layout.tile(chunk, delta_dim),
            .v = layout.tile(chunk, width()),
            .mixing = layout.tile(chunk, mixing_columns()),
            .q = layout.tile(chunk, outputs != 0 ? delta_dim : 0),
            .bytes = layout.bytes};
  }

  struct Shared {
    int pipeline, out, decays, landed, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.pipeline = layout.take(stages * stage().bytes, 1024),
            .out = layout.tile(outputs * 2 * chunk, width()),
            .decays = layout.floats(stages * 2 * chunk),
            .landed = layout.barriers(stages),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int width() const { return delta_dim / j_splits; }
  [[nodiscard]] constexpr int mixing_columns() const { return outputs != 0 ? 2 * chunk : 64; }
  [[nodiscard]] constexpr int threads() const { return width() / 16 * warp_size; }
};

struct ScanParams {
  TensorMap normalised;
  TensorMap mixing;
  DeltaMixer mixer;
  ChunkRecords records;
  Segments segments;
};

struct Scan {
  static constexpr const char* source = "kernels/deltanet/scan.cuh";
  static constexpr const char* name = "Scan";
  using Params = ScanParams;

  ScanShape shape;

  /// The norm needs a token's whole head in one block.
  [[nodiscard]] constexpr bool applies_gated_norm() const { return shape.j_splits == 1; }
  [[nodiscard]] constexpr int threads() const { return shape.threads(); }
  [[nodiscard]] constexpr int shared_bytes() const { return shape.shared().bytes; }
};

struct Summarise {
  static constexpr const char* source = "kernels/deltanet/summarise.cuh";
  static constexpr const char* name = "Summarise";
  using Params = ScanParams;

  ScanShape shape;

  [[nodiscard]] constexpr int threads() const { return shape.threads(); }
  [[nodiscard]] constexpr int shared_bytes() const { return shape.shared().bytes; }
};

struct Chain {
  static constexpr const char* source = "kernels/deltanet/chain.cuh";
  static constexpr const char* name = "Chain";
  static constexpr int rows = 16;  ///< State rows per block.

  struct Params {
    DeltaMixer mixer;
    Segments segments;
    int chunk;
  };

  DeltaHeads heads;

  struct Shared {
    int transition, nearest, rest, bytes;
  };

  static constexpr Shared shared() {
    SharedLayout layout;
    return {.transition = layout.tile(delta_dim, delta_dim),
            .nearest = layout.tile(rows, delta_dim),
            .rest = layout.tile(rows, delta_dim),
            .bytes = layout.bytes};
  }

  static constexpr int threads() { return delta_dim / 16 * warp_size; }
  static constexpr int shared_bytes() { return shared().bytes; }
};

}  // namespace deltatune::kernels
