#pragma once

#include <vector>

#include "runtime/backend/draft.hpp"
#include "runtime/cache/layout.hpp"
#include "runtime/device/memory.hpp"

namespace deltatune {

/// What a sequence holds of its latest round. A recurrent state cannot be rewound, so the round leaves it
/// alone and logs its inputs. The rows that are kept are replayed later.
struct Round {
  static constexpr int most_rows = 1 + most_drafts;

  static std::size_t bytes_for(const CacheLayout& layout, std::size_t log_bytes_per_row) {
    return (most_rows + 1) * layout.outputs_bytes() + most_rows * log_bytes_per_row;
  }

  [[nodiscard]] Outputs outputs(int row) const {
    return layout->outputs_at(memory.get() + row * layout->outputs_bytes());
  }

  /// Of the MTP block, for the last draft.
  [[nodiscard]] Outputs draft_outputs() const { return outputs(most_rows); }

  /// In a form of the backend's own.
  [[nodiscard]] std::byte* log() const { return memory.get() + (most_rows + 1) * layout->outputs_bytes(); }

  const CacheLayout* layout;
  Buffer memory;
  std::vector<Token> best_tokens;  ///< After each row.
  int kept = 0;                    ///< The rows that the sequence's length counts.
};

}  // namespace deltatune
