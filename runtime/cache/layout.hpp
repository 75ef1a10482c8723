#pragma once

#include <cstddef>

#include "runtime/cache/kv_format.hpp"
#include "runtime/model/shape.hpp"

namespace deltatune {

/// What a pass leaves of one token.
struct Outputs {
  float* hidden;  ///< After the final norm.
  float* logits;
};

/// The part of a sequence's memory that does not grow with it.
struct StateArrays {
  float* recurrent;    ///< [DeltaNet layer][value head][value][key]
  float* convolution;  ///< [DeltaNet layer][taps - 1, oldest first][channel], before the convolution
  float* hidden;       ///< This and `logits` are the last token's Outputs.
  float* logits;
};

/// How a sequence lies in memory: one state, and KV pages of [attention layer][key, value][KV head][token]
/// [channel]. A matrix is one head's keys, or its values.
struct CacheLayout {
  /// Keys and values are stored as `type`, unless `kv_bits` is 8.
  CacheLayout(const ModelShape& shape, DataType type, int tokens_per_page, int kv_bits = 16);

  [[nodiscard]] StateArrays arrays_at(std::byte* state) const;
  [[nodiscard]] std::size_t state_bytes() const;
  [[nodiscard]] Outputs outputs_at(std::byte* place) const;
  [[nodiscard]] std::size_t outputs_bytes() const;

  [[nodiscard]] std::size_t row_bytes() const { return kv_format.row_bytes(); }
  [[nodiscard]] std::size_t token_bytes() const { return matrices * row_bytes(); }
  [[nodiscard]] std::size_t page_bytes() const { return page_tokens * token_bytes(); }
  [[nodiscard]] std::size_t pages_for(int tokens) const { return (tokens + page_tokens - 1) / page_tokens; }

  /// Of a row within its page.
  [[nodiscard]] std::size_t offset_of(std::size_t matrix, int row) const {
    return (matrix * page_tokens + row) * row_bytes();
  }

  /// The most that a sequence takes beyond its tokens, as its last page may be nearly empty.
  [[nodiscard]] std::size_t bytes_per_sequence() const { return state_bytes() + page_bytes(); }

  std::size_t recurrent, convolution, hidden, logits;  ///< Counts of floats.
  std::size_t matrices, matrices_per_layer;
  std::size_t model_matrices;  ///< The rest are the MTP block's, whose rows lag one token behind.
  DataType kv_type;            ///< What the device computes with, and what `gather_kv` gives.
  KvFormat kv_format;
  int page_tokens;
};

}  // namespace deltatune
