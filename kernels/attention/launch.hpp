// The constants, arguments and shared memory of each attention kernel.
#pragma once

#include "kernels/attention/mixer.hpp"

namespace deltatune::kernels {

/// No kernel's block of query rows is larger. A block may read that far past a sequence's last row.
constexpr int largest_query_block = 128;

struct QkNormRope {
  static constexpr const char* source = "kernels/attention/qk_norm_rope.cuh";
  static constexpr const char* name = "QkNormRope";
  static constexpr int warps = 4;
  using Params = AttentionMixer;

  AttentionHeads heads;
  int rotary_dim;

  static constexpr int threads() { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

struct RowAttention {
  static constexpr const char* source = "kernels/attention/row_attention.cuh";
  static constexpr const char* name = "RowAttention";
  static constexpr int warps = 4;
  using Params = AttentionMixer;

  AttentionHeads heads;

  static constexpr int threads() { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

struct MergeSplits {
  static constexpr const char* source = "kernels/attention/merge_splits.cuh";
  static constexpr const char* name = "MergeSplits";

  struct Params {
    AttentionMixer mixer;
    int splits;
  };

  AttentionHeads heads;
  int warps;  ///< Warps that share one row's key splits.

  struct Shared {
    int sums, totals, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.sums = layout.floats(warps * attention_dim),
            .totals = layout.floats(warps * 2),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct GatherWindow {
  static constexpr const char* source = "kernels/attention/gather_window.cuh";
  static constexpr const char* name = "GatherWindow";
  static constexpr int warps = 4;

  struct Params {
    AttentionMixer mixer;
    Half* dense;  ///< [key, value][KV head][keys][channel]
    int first_key, keys;
  };

  AttentionHeads heads;

  static constexpr int threads() { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

struct WindowSoftmax {
  static constexpr const char* source = "kernels/attention/window_softmax.cuh";
  static constexpr const char* name = "WindowSoftmax";
  static constexpr int warps = 4;

  struct Params {
    AttentionMixer mixer;
    const float* scores;  ///< [KV head][rows][keys], as are the weights.
    Half* weights;
    int first_row, rows;
    int first_key, keys;
  };

  AttentionHeads heads;

  static constexpr int threads() { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

struct FlashWmma {
  static constexpr const char* source = "kernels/attention/flash_wmma.cuh";
  static constexpr const char* name = "FlashWmma";
  using Params = AttentionMixer;

  AttentionHeads heads;
  int query_block;
  int key_block;

  struct Shared {
    Padded q, keys_or_values, scores, weights;
    Padded sums;  ///< Used only at the end, and aliases all the rest.
    int bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    SharedLayout at_the_end;
    return {.q = layout.padded(query_block, attention_dim, 2),
            .keys_or_values = layout.padded(key_block, attention_dim, 2),
            .scores = layout.padded(query_block, key_block, 4),
            .weights = layout.padded(query_block, key_block, 2),
            .sums = at_the_end.padded(query_block, attention_dim, 4),
            .bytes = larger(layout.bytes, at_the_end.bytes)};
  }

  static constexpr int threads() { return 256; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct ScalarAttention {
  static constexpr const char* source = "kernels/attention/scalar_attention.cuh";
  static constexpr const char* name = "ScalarAttention";
  static constexpr int slice_channels = 16;  ///< Query and key channels in shared memory at a time.
  static constexpr int slice_keys = 8;       ///< Keys whose values are in shared memory at a time.
  using Params = AttentionMixer;

  AttentionHeads heads;
  int query_block;
  int key_block;

  /// Slices are double-buffered. The softmax weights and the values alias the queries and keys, which are
  /// dead by then.
  struct Shared {
    int queries_and_keys, weights, values, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout scoring;
    SharedLayout adding;
    return {.queries_and_keys = scoring.floats(2 * slice_channels * channel_stride()),
            .weights = adding.floats(query_block * key_block),
            .values = adding.floats(2 * slice_keys * attention_dim),
            .bytes = larger(scoring.bytes, adding.bytes)};
  }

  /// A row holds one channel of the queries, then of the keys. The padding starts the next row in the other
  /// half of the banks.
  [[nodiscard]] constexpr int channel_stride() const { return query_block + key_block + 16; }
  [[nodiscard]] constexpr int threads() const { return query_block / 16 * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct FlashShape {
  AttentionHeads heads;
  int query_block;
  int key_block;
  int stages;             ///< Pipeline stages of keys, and as many of values.
  int held_channels = 0;  ///< Query channels that stay in registers and take no shared memory.

  struct Tiles {
    int q, k, v, bytes;
  };

  [[nodiscard]] constexpr Tiles tiles() const {
    SharedLayout layout;
    return {.q = layout.tile(query_block, attention_dim - held_channels),
            .k = layout.tile(stages * key_block, attention_dim),
            .v = layout.tile(stages * key_block, attention_dim),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int block_bytes() const { return key_block * attention_dim * 2; }
  [[nodiscard]] constexpr int warps() const { return query_block / 16; }
};

struct FlashMma {
  static constexpr const char* source = "kernels/attention/flash_mma.cuh";
  static constexpr const char* name = "FlashMma";
  using Params = AttentionMixer;

  FlashShape shape;

  [[nodiscard]] constexpr int threads() const { return shape.warps() * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shape.tiles().bytes; }
};

struct FlashDecode {
  static constexpr const char* source = "kernels/attention/flash_decode.cuh";
  static constexpr const char* name = "FlashDecode";
  static constexpr int query_block = 16;
  static constexpr int key_block = 16;
  static constexpr int block_bytes = key_block * QuantisedKv::row_bytes(attention_dim);
  using Params = AttentionMixer;

  AttentionHeads heads;
  int warps;
  int stages;  ///< Each warp's pipeline stages of keys, and as many of values.

  struct Shared {
    int q, pipelines, totals, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.q = layout.tile(query_block, attention_dim),
            .pipelines = layout.take(warps * pipeline_bytes(), 128),
            .totals = layout.floats(warps * 8 * 2),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int pipeline_bytes() const { return 2 * stages * block_bytes; }
  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct FlashWgmma {
  static constexpr const char* source = "kernels/attention/flash_wgmma.cuh";
  static constexpr const char* name = "FlashWgmma";

  struct Params {
    TensorMap queries;
    AttentionMixer mixer;
  };

  FlashShape shape;

  struct Shared {
    int q_pipeline, k_pipeline, v_pipeline, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout{shape.tiles().bytes};
    return {.q_pipeline = layout.barriers(2),
            .k_pipeline = layout.barriers(2 * shape.stages),
            .v_pipeline = layout.barriers(2 * shape.stages),
            .bytes = layout.bytes};
  }

  [[nodiscard]] constexpr int threads() const { return shape.warps() * warp_size + warpgroup_size; }
  [[nodiscard]] constexpr bool is_short_of_registers() const { return threads() > 2 * warpgroup_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

}  // namespace deltatune::kernels
