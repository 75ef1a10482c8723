// What kernels are told of each sequence in a pass: its KV pages, states and positions.
#pragma once

#include "kernels/common/types.hpp"

namespace deltatune::kernels {

/// The key block sizes for which KV pages have tensor maps.
constexpr int narrow_key_block = 64;
constexpr int wide_key_block = 80;

/// Every kernel's key block divides this, so no block spans two pages.
constexpr int page_tokens = 640;

/// Rows after the end of a scratch cache that a last key block may read.
constexpr int cache_overhang = 128;

/// Pages lie anywhere in memory, so at 16 bits their tensor maps treat the address space itself as matrices
/// of rows, one for each window of 512 GiB. The first starts one row in, as a map cannot start at null.
struct AddressWindow {
  static constexpr int count = 1024;
  static constexpr int row_bytes = 512;
  static constexpr int rows = 1 << 30;

  static constexpr int index_of(u64 address) { return static_cast<int>((address / row_bytes - 1) / rows); }
  static constexpr int row_of(u64 address) { return static_cast<int>((address / row_bytes - 1) % rows); }
  static constexpr u64 start_of(int index) { return (static_cast<u64>(index) * rows + 1) * row_bytes; }

  TensorMap in_narrow_blocks;
  TensorMap in_wide_blocks;
};

/// The keys and values of consecutive tokens, `page_tokens` to a page of [attention layer][key, value][KV
/// head][token] rows. Rows not yet written must be finite: masked keys get a weight of zero, but their
/// values are still multiplied by it.
struct PageTable {
  Half* const* pages;
  int matrix_rows;  ///< Rows from one head to the next.
  int layer_rows;   ///< Rows from one layer to the next. 0: each layer overwrites the previous one.
};

/// One sequence's part in a pass. A pass has an array of these in device memory, so one CUDA graph serves
/// many lengths and sequences. No kernel writes them or their page tables, so any may read them before
/// `wait_for_previous_kernel`.
struct alignas(16) SequenceInfo {
  PageTable cache;
  const AddressWindow* windows;

  /// A read-only sequence reads its first `prefix_tokens` from another's pages, and has the rest in scratch.
  PageTable prefix;
  int prefix_tokens;

  int tokens;     ///< New in this pass. 0 in a SequenceInfo that only pads the launch.
  int position;   ///< The position of the first new token.
  int first_row;  ///< Its first row in the pass, whose sequences lie end to end.

  /// If so, the four buffers below are not written, and may be shared with another sequence.
  bool read_only;
  float* recurrent;   ///< [DeltaNet layer][value head][value][key]
  float* conv_state;  ///< [DeltaNet layer][taps - 1][channel]
  float* hidden;      ///< The last token's, after the final norm.
  float* logits;
};

}  // namespace deltatune::kernels
