// The constants, arguments and shared memory of the sampling kernels. They run in the order given here, each
// on a whole batch of rows. Every sum that decides a token is of integers, so no result depends on the grid,
// on the batch or on the order in which threads arrive.
#pragma once

#include "kernels/sampling/adjustment.hpp"

namespace deltatune::kernels {
namespace sampling {

/// A tile is the logits that a warp loads at once.
constexpr int tile_logits = warp_size * vector_size;

/// A histogram has a bin for each thread of a block.
constexpr int bin_bits = 10;
constexpr int bins = 1 << bin_bits;
constexpr int block_threads = bins;

/// A weight is an unnormalised probability in fixed point. The likeliest token has this one.
constexpr float full_weight = 0x1p40F;
constexpr int max_vocabulary = 1 << 23;

constexpr int max_rows = 128;

enum class Method {
  greedy,
  shortlist,  ///< A small top-k: only the tiles with the best maxima are read again.
  histogram,  ///< A large top-k, or top-p alone.
  by_id,      ///< No top-k or top-p: tokens are walked in id order.
};

struct TileSummary {
  u64 best;     ///< The highest rank.
  u64 weight;   ///< For Method::by_id.
  float least;  ///< The lowest logit that is not banned.

  /// Before any adjustment, for a row that reports top logprobs.
  float model_largest;
  float model_sum;  ///< Of exp(logit - model_largest).
  u64 model_best;
};

/// The first bin has the likeliest tokens.
struct Histogram {
  u64 weights[bins];
  u64 counts[bins];  ///< Only under a top-k.
  u64 weight_over_min_p;
};

struct Result {
  int token;
  float log_probability;
};

struct Row {
  const float* model_logits;
  int tokens;  ///< Logits from here on are padding.

  const u8* allowed;  ///< A mask with one bit per token, or null.
  const Adjustment* adjustments;
  int adjustment_count;
  Penalties penalties;
  const int* drafts;  ///< They count as generated, though the host has not seen them.
  int draft_count;
  float* adjusted;  ///< Room for whole tiles. Null if there is nothing to adjust.

  Method method;
  float temperature;
  int top_k;  ///< 0, or less than `tokens`.
  float top_p;
  float min_p;
  int reported;
  u64 seed;
  int position;

  TileSummary* tiles;
  Histogram* histogram;
  Result* results;  ///< The sampled token, and then the top logprobs.

  [[nodiscard]] constexpr const float* logits() const {
    return adjusted != nullptr ? adjusted : model_logits;
  }
  [[nodiscard]] constexpr int tile_count() const { return ceil_div(tokens, tile_logits); }
  [[nodiscard]] constexpr bool is_weighed() const {
    return method == Method::histogram || method == Method::by_id;
  }
};

/// A 64-bit sum in two words: shared memory has no 64-bit atomic add, other than a compare-and-swap loop.
struct SplitSum {
  u32 low, high;
};

/// The place where a running sum first exceeds a target.
struct Crossing {
  u64 key;
  u64 before;   ///< The sum without that place.
  u64 through;  ///< With it.
};

/// The shared memory of a block of `block_threads`. `pool` is last, as a kernel that has none leaves it off.
struct Workspace {
  static constexpr int pool_capacity = 4096;

  u64 per_warp[warp_size];
  Crossing crossing;
  SplitSum sums[bins];
  u32 counts[bins];
  u32 pool_size;
  u64 pool[pool_capacity];
};

}  // namespace sampling

struct ApplyPenalties {
  static constexpr const char* source = "kernels/sampling/apply_penalties.cuh";
  static constexpr const char* name = "ApplyPenalties";
  static constexpr int warps = 8;

  struct Params {
    const sampling::Row* rows;
  };

  int vocabulary;

  static constexpr int threads() { return warps * warp_size; }
  static constexpr int shared_bytes() { return warps * sampling::tile_logits * sizeof(float); }
};

struct SumProbabilities {
  static constexpr const char* source = "kernels/sampling/sum_probabilities.cuh";
  static constexpr const char* name = "SumProbabilities";
  using Params = ApplyPenalties::Params;

  int vocabulary;

  static constexpr int threads() { return sampling::block_threads; }
  static constexpr int shared_bytes() {
    return sizeof(sampling::Workspace) - sizeof(sampling::Workspace::pool);
  }
};

struct SampleToken {
  static constexpr const char* source = "kernels/sampling/sample_token.cuh";
  static constexpr const char* name = "SampleToken";
  using Params = ApplyPenalties::Params;

  int vocabulary;

  static constexpr int threads() { return sampling::block_threads; }
  static constexpr int shared_bytes() { return sizeof(sampling::Workspace); }
};

struct TopLogprobs {
  static constexpr const char* source = "kernels/sampling/top_logprobs.cuh";
  static constexpr const char* name = "TopLogprobs";
  using Params = ApplyPenalties::Params;

  int vocabulary;

  static constexpr int threads() { return sampling::block_threads; }
  static constexpr int shared_bytes() { return sizeof(sampling::Workspace); }
};

}  // namespace deltatune::kernels
