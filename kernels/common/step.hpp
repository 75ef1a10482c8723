#pragma once

#include "kernels/common/types.hpp"

namespace deltatune::kernels {

/// The key blocks for which a Step holds a map of the cache.
constexpr int narrow_key_block = 64;
constexpr int wide_key_block = 80;

/// Rows after the end of a cache that a last key block may read.
constexpr int cache_overhang = 128;

/// All that differs between two passes of the same padded length. It lies in device memory, so one graph
/// serves many lengths and sequences. No kernel writes it, so all may read it before they wait.
struct Step {
  TensorMap cache_in_narrow_blocks;
  TensorMap cache_in_wide_blocks;

  int tokens;    ///< New in this pass.
  int position;  ///< Of the first of them.

  float* recurrent;  ///< [DeltaNet layer][value head][value][key]
  float* history;    ///< [DeltaNet layer][taps - 1][channel]
  float* hidden;     ///< The last token's, after the final norm.
  float* logits;

  /// [attention layer][key, value][KV head][cache_rows][channel]. Rows not yet written must be finite:
  /// masked keys get a weight of zero, but their values are still multiplied by it.
  Half* cache;
  i64 cache_rows;
};

}  // namespace deltatune::kernels
