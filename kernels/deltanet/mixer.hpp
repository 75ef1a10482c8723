// The buffers of a Gated DeltaNet layer, shared by all its kernels.
#pragma once

#include "kernels/common/sequence_info.hpp"

namespace deltatune::kernels {

constexpr int delta_dim = 128;  ///< The head dimension of keys and of values.
constexpr int state_size = delta_dim * delta_dim;
constexpr int conv_taps = 4;
constexpr int largest_chunk = 64;
constexpr int most_round_tokens = 8;  ///< Of a sequence: one token, and its drafts.

/// Column offsets in a projected row: q, k, v, z, beta, alpha. A normalised row is the first three.
struct DeltaHeads {
  int keys;
  int values;

  [[nodiscard]] constexpr int group() const { return values / keys; }
  [[nodiscard]] constexpr int q(int value_head) const { return value_head / group() * delta_dim; }
  [[nodiscard]] constexpr int k(int value_head) const { return q(value_head) + keys * delta_dim; }
  [[nodiscard]] constexpr int v(int value_head) const { return (2 * keys + value_head) * delta_dim; }
  [[nodiscard]] constexpr int z(int value_head) const { return v(values + value_head); }
  [[nodiscard]] constexpr int beta(int value_head) const { return z(values) + value_head; }
  [[nodiscard]] constexpr int alpha(int value_head) const { return beta(values + value_head); }

  [[nodiscard]] constexpr int channels() const { return v(values); }
  [[nodiscard]] constexpr int out_width() const { return values * delta_dim; }

  /// Padded so that every row starts on a cache line.
  [[nodiscard]] constexpr int projected_width() const { return round_up(alpha(values), 64); }
};

struct alignas(8) Gates {
  float log2_decay;
  float beta;
};

struct DeltaWeights {
  const Half* conv;         ///< [tap][channel]
  const float* decay_rate;  ///< -exp(A_log) log2(e), for each value head.
  const float* dt_bias;
  const float* norm;
  float epsilon;

  /// The projection that follows wants the first value head of every key head, then the second, and so on.
  /// GGUF files have it so, and their blocks of weights span two heads.
  bool interleaved_out;
};

struct DeltaMixer {
  const SequenceInfo* infos;
  int layer;  ///< Index among the DeltaNet layers.
  DeltaWeights weights;
  Half* projected;  ///< Null: `normalised` and `gates` are given, and `out` gets no gated norm.

  /// This and `gates` are zero from the last token up to a multiple of `largest_chunk`, so padding leaves the
  /// state unchanged.
  Half* normalised;
  Gates* gates;       ///< [token][value head]
  int sequence_rows;  ///< Rows per sequence in `normalised` and `gates`: whole chunks.

  Half* out;
};

/// What a round of speculative decoding keeps of a sequence, in place of a state for each draft.
struct DeltaLog {
  Half* rows;  ///< Projected rows, [DeltaNet layer][most_round_tokens].
  int kept;    ///< How many of the last round's are still to be replayed.
};

/// A GEMM with the convolution fused leaves the first `tokens` of every `spacing` rows to Convolve.
struct Seams {
  static constexpr int spacing = 128;
  static constexpr int tokens = 4;
};

/// What phase 1 of the chunked form leaves for phase 2, as [chunk][value head] records. With c the running
/// sum of the log decay inside a chunk of C tokens, and the rest as in docs/architecture.md:
struct ChunkRecords {
  Half* mixing;   ///< [C][2 C]: ((D * T) B)^T beside s (D * Q K^T).
  float* decays;  ///< [2 C]: e^c, then e^(c_C - c).
};

}  // namespace deltatune::kernels
