#pragma once

#include "kernels/common/types.hpp"

namespace deltatune::kernels {

/// The key blocks for which a cache has a map.
constexpr int narrow_key_block = 64;
constexpr int wide_key_block = 80;

/// Rows after the end of a cache that a last key block may read.
constexpr int cache_overhang = 128;

/// Keys and values of neighbouring positions: [attention layer][key, value][KV head][rows][channel]. Rows not
/// yet written must be finite: masked keys get a weight of zero, but their values are still multiplied by it.
struct CacheSpan {
  TensorMap in_narrow_blocks;
  TensorMap in_wide_blocks;
  Half* data;
  i64 rows;
  i64 layer_rows;  ///< From one layer to the next. 0: each layer writes over the one before.
};

/// One sequence's part in a pass. A pass has an array of these in device memory, so one graph serves many
/// lengths and sequences. No kernel writes them, so all may read them before they wait.
struct Step {
  CacheSpan shared_cache;  ///< Another sequence's, of which this one reads the first `shared_tokens` rows.
  CacheSpan cache;         ///< From there on.
  int shared_tokens;

  int tokens;     ///< New in this pass. 0 in a Step that only pads the launch.
  int position;   ///< Of the first of them.
  int first_row;  ///< Of the pass, whose sequences lie end to end.

  bool read_only;    ///< The four below are left as they are, and may be another Step's too.
  float* recurrent;  ///< [DeltaNet layer][value head][value][key]
  float* history;    ///< [DeltaNet layer][taps - 1][channel]
  float* hidden;     ///< The last token's, after the final norm.
  float* logits;
};

}  // namespace deltatune::kernels
