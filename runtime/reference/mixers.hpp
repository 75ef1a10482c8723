#pragma once

#include "runtime/cache/layout.hpp"
#include "runtime/reference/maths.hpp"

namespace deltatune::reference {

/// One layer's part of a Snapshot's `recurrent` and `history`.
struct DeltaNetState {
  Vector recurrent, history;
};

/// One layer's part of a sequence's KV pages, with `length` tokens so far.
struct KvCache {
  /// A token's row, which the rest of its page follows. Each head's keys are a matrix, and then its values.
  [[nodiscard]] std::byte* row(std::size_t matrix, std::size_t token) const {
    return pages[token / layout.page_tokens] + layout.offset_of(layer * layout.matrices_per_layer + matrix,
                                                                static_cast<int>(token % layout.page_tokens));
  }

  const CacheLayout& layout;
  std::span<std::byte* const> pages;
  std::size_t layer, length;
};

/// Both take normalised rows, advance the layer's state, and give what is added to the residual.
Rows deltanet(const ModelShape& shape, const DeltaNetTensors& weights, const Rows& input,
              DeltaNetState state);
Rows attention(const ModelShape& shape, const AttentionTensors& weights, const Rows& input,
               const KvCache& cache);

}  // namespace deltatune::reference
