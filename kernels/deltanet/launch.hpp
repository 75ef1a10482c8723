// The constants, arguments and shared memory of each DeltaNet kernel.
#pragma once

#include "kernels/deltanet/mixer.hpp"

namespace deltatune::kernels {

struct Convolve {
  static constexpr const char* source = "kernels/deltanet/convolve.cuh";
  static constexpr const char* name = "Convolve";
  using Params = DeltaMixer;

  DeltaHeads heads;
  int run;  ///< Tokens a thread.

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
  static constexpr int batch = 16;  ///< Tokens staged at a time.

  DeltaHeads heads;
  int j_splits;

  struct Shared {
    int q, k, v, out, gates, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.q = layout.floats(batch * delta_dim),
            .k = layout.floats(batch * delta_dim),
            .v = layout.floats(batch * width()),
            .out = layout.floats(batch * width()),
            .gates = layout.floats(batch * 2),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int width() const { return delta_dim / j_splits; }
  [[nodiscard]] constexpr int threads() const { return 4 * width(); }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct DeltaStep {
  static constexpr const char* source = "kernels/deltanet/step.cuh";
  static constexpr const char* name = "DeltaStep";
  static constexpr int lookahead = 8;  ///< Sequences, whose blocks are about one wave.
  using Params = DeltaMixer;

  DeltaHeads heads;
  int tokens;  ///< At most, of a sequence.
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
    Padded keys_and_queries, products;
    int gates, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.keys_and_queries = layout.padded(2 * chunk, delta_dim, operand_bytes),
            .products = layout.padded(2 * chunk, chunk, 4),
            .gates = layout.floats(2 * chunk),
            .bytes = layout.bytes};
  }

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
    Padded state, rounded_state, keys_and_queries, mixing, sums, updates;
    int decays, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.state = layout.padded(width(), delta_dim, 4),
            .rounded_state = layout.padded(operand_bytes == 2 ? width() : 0, delta_dim, 2),
            .keys_and_queries = layout.padded(2 * chunk, delta_dim, operand_bytes),
            .mixing = layout.padded(chunk, 2 * chunk, operand_bytes),
            .sums = layout.padded(width(), 2 * chunk, 4),
            .updates = layout.padded(width(), 2 * chunk, operand_bytes),
            .decays = layout.floats(2 * chunk),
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

  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

/// A sequence is cut into `count` runs of whole chunks. Each is an affine map S' = M S + N of the state.
struct Segments {
  static constexpr int most = 32;

  int count;
  float* starts;  ///< [segment][value head] states. Slot s + 1 holds N of segment s until they are chained.
  float* transitions;  ///< [segment][value head]: M, laid out like a state.
  int* remembers;      ///< [segment][value head]: 0 where M is not needed.

  [[nodiscard]] constexpr int length(int chunks) const { return ceil_div(chunks, count); }
  [[nodiscard]] constexpr int used(int chunks) const { return ceil_div(chunks, length(chunks)); }
};

/// What Scan and Summarise share.
struct ScanShape {
  DeltaHeads heads;
  int chunk;
  int j_splits;
  int stages;
  int wgmma;    ///< With TMA; otherwise mma.sync with cp.async.
  int outputs;  ///< Whether tokens get their outputs, or only the state moves on.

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
    int ring, out, decays, landed, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.ring = layout.take(stages * stage().bytes, 1024),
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
  static constexpr int rows = 8;  ///< Of the state, a block. Also its warps.

  struct Params {
    DeltaMixer mixer;
    Segments segments;
    int chunk;
  };

  DeltaHeads heads;

  struct Shared {
    int state, shares, bytes;
  };

  static constexpr Shared shared() {
    SharedLayout layout;
    return {.state = layout.floats(rows * delta_dim),
            .shares = layout.floats(rows * rows * delta_dim),
            .bytes = layout.bytes};
  }

  static constexpr int threads() { return rows * warp_size; }
  static constexpr int shared_bytes() { return shared().bytes; }
};

}  // namespace deltatune::kernels
