// The buffers of an attention layer, shared by all its kernels.
#pragma once

#include "kernels/attention/kv_format.hpp"
#include "kernels/common/sequence_info.hpp"

namespace deltatune::kernels {

constexpr int attention_dim = 256;

/// A projected row is each query head with its gate, then the keys, then the values.
struct AttentionHeads {
  int queries;
  int kv;
  int kv_bits = 16;  ///< The cache's format: Halves, or with 8 QuantisedKv.

  [[nodiscard]] constexpr bool is_quantised() const { return kv_bits == 8; }

  /// From one row of the cache to the next, in Halves.
  [[nodiscard]] constexpr int cache_stride() const {
    return is_quantised() ? QuantisedKv::row_bytes(attention_dim) / 2 : attention_dim;
  }

  [[nodiscard]] constexpr int group() const { return queries / kv; }
  [[nodiscard]] static constexpr int q(int head) { return 2 * head * attention_dim; }
  [[nodiscard]] static constexpr int gate(int head) { return q(head) + attention_dim; }
  [[nodiscard]] constexpr int k(int kv_head) const { return q(queries) + kv_head * attention_dim; }
  [[nodiscard]] constexpr int v(int kv_head) const { return k(kv + kv_head); }
  [[nodiscard]] constexpr int projected_width() const { return v(kv); }
  [[nodiscard]] constexpr int out_width() const { return queries * attention_dim; }
};

struct AttentionWeights {
  const float* query_norm;  ///< 1 + w, as is `key_norm`.
  const float* key_norm;
  const double* turns_per_position;  ///< The RoPE frequency of each channel pair.
  float epsilon;
};

/// One row's online softmax state: its largest score so far, and the sum of its weights relative to that.
struct alignas(8) SoftmaxState {
  float largest;
  float sum;
};

struct AttentionMixer {
  const SequenceInfo* infos;  ///< One for each z of the grid.
  int layer;                  ///< Index among the attention layers.
  AttentionWeights weights;
  const Half* projected;

  /// [sequence][KV head][query_rows][channel]. The query heads of a KV head are packed token by token, so
  /// that they share every load of its keys: row r is member r % group of token r / group.
  Half* queries;
  int query_rows;

  /// With key splits: [split][sequence][KV head][query_rows], for MergeSplits. Otherwise null.
  float* partial_sums;
  SoftmaxState* partial_totals;

  Half* out;
};

}  // namespace deltatune::kernels
