// Finds one KV head's rows in the pages of the cache.
#pragma once

#include "kernels/attention/cache_row.cuh"
#include "kernels/attention/rows.cuh"

namespace deltatune::kernels {

/// The head's place in one page table.
template <AttentionHeads heads>
struct HeadInTable {
  DT_DEVICE HeadInTable(const Rows<heads>& rows, const PageTable& table)
      : pages(table.pages),
        first_row(rows.mixer.layer * table.layer_rows + rows.kv_head * table.matrix_rows),
        value_offset(heads.kv * table.matrix_rows * heads.cache_stride()) {}

  /// The row must be one that the sequence has, or gains in this pass.
  [[nodiscard]] DT_DEVICE Half* key(u32 row) const {
    return pages[row / page_tokens] + (first_row + row % page_tokens) * heads.cache_stride();
  }

  Half* const* pages;
  u32 first_row;
  u32 value_offset;  ///< In Halves, from a key to its value.
};

/// Locates any key block. It reads the SequenceInfo once, and not again for each block.
template <AttentionHeads heads>
class PagedHead {
 public:
  explicit DT_DEVICE PagedHead(const Rows<heads>& rows)
      : prefix_(rows, rows.info.prefix), own_(rows, rows.info.cache) {}

  [[nodiscard]] DT_DEVICE Half* keys(const KeyBlock& block) const { return table_of(block).key(block.row); }
  [[nodiscard]] DT_DEVICE Half* values(const KeyBlock& block) const {
    return keys(block) + table_of(block).value_offset;
  }

 private:
  /// Selects field by field, as a reference to either table would put both in local memory.
  [[nodiscard]] DT_DEVICE HeadInTable<heads> table_of(const KeyBlock& block) const {
    HeadInTable<heads> table = own_;
    table.pages = block.in_prefix ? prefix_.pages : own_.pages;
    table.first_row = block.in_prefix ? prefix_.first_row : own_.first_row;
    table.value_offset = block.in_prefix ? prefix_.value_offset : own_.value_offset;
    return table;
  }

  HeadInTable<heads> prefix_, own_;
};

/// Walks through a head's key blocks in order. It reads the page table only where a page begins, which spares
/// the loads and the registers that PagedHead takes.
struct KeyBlockCursor {
  template <AttentionHeads heads>
  DT_DEVICE void seek(const Rows<heads>& rows, const KeyBlock& block) {
    const HeadInTable table(rows, block.in_prefix ? rows.info.prefix : rows.info.cache);
    keys = table.key(block.row);
    value_offset = table.value_offset;
  }

  /// Moves to key block `index`, which must be the next one.
  template <int size, AttentionHeads heads>
  DT_DEVICE void advance(const Rows<heads>& rows, int index) {
    keys += size * heads.cache_stride();
    if (const KeyBlock block = rows.key_block(index, size); block.row % page_tokens == 0) seek(rows, block);
  }

  [[nodiscard]] DT_DEVICE const Half* values() const { return keys + value_offset; }

  const Half* keys = nullptr;
  u32 value_offset = 0;
};

}  // namespace deltatune::kernels
