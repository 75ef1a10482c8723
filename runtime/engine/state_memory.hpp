#pragma once

#include <memory>

#include "kernels/common/step.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/engine/state_pool.hpp"
#include "runtime/model/shape.hpp"

namespace deltatune {

/// How many elements each part of a sequence's state has.
struct StateSizes {
  explicit StateSizes(const ModelShape& shape);

  std::size_t recurrent, history, hidden, logits;
  std::size_t cache_matrices, matrices_per_layer, cache_columns;

  /// All but the cache.
  [[nodiscard]] std::size_t state_bytes() const;
  [[nodiscard]] std::size_t cache_bytes(int rows) const;

  [[nodiscard]] std::size_t fixed_bytes() const { return state_bytes() + cache_bytes(0); }
  [[nodiscard]] std::size_t row_bytes() const { return cache_columns * sizeof(kernels::Half); }
  [[nodiscard]] std::size_t bytes_per_token() const { return cache_matrices * row_bytes(); }
};

/// Of `matrices` matrices of `rows` rows at `data`, and their overhang.
kernels::CacheSpan map_cache(Device& device, const StateSizes& sizes, std::size_t matrices, void* data,
                             int rows);

/// One sequence's state on a device, that of an empty one at first. Like the device, it only enqueues its
/// work. Rows of a cache never change while a fork shares them.
class StateMemory {
 public:
  StateMemory(StatePool& pool, const ModelShape& shape, int capacity);

  /// A fork of the parent's first `length` tokens.
  StateMemory(const StateMemory& parent, int length, int capacity);

  /// How many tokens such a fork would share.
  [[nodiscard]] int tokens_to_share(int length) const;
  [[nodiscard]] int shared_tokens() const { return step_.shared_tokens; }

  /// Whether rewriting the cache from its start needs a new one.
  [[nodiscard]] bool is_entangled() const { return shared_cache_ || cache_.use_count() > 1; }

  /// Moves the rows from `first` up to `length` into a new cache. `first` is 0 or `shared_tokens`.
  void move_cache(int first, int length, int capacity);

  [[nodiscard]] kernels::Step step(int tokens, int position) const;

  /// Old rows may stay in the cache, as they are finite.
  void forget();

  /// For rows that a failed pass may have left not finite.
  void clear_cache_from(int position);

  /// A matrix's rows before `length`: those that are shared, then its own.
  [[nodiscard]] std::array<std::span<std::byte>, 2> cached_rows(std::size_t matrix, int length) const;

  [[nodiscard]] const StateSizes& sizes() const { return sizes_; }

 private:
  void take_state();
  void take_cache(int rows);

  /// Of the rows before `length`, those that this one does not share.
  void copy_rows(const StateMemory& from, int length);

  StatePool* pool_;
  StateSizes sizes_;
  std::shared_ptr<std::byte> state_, cache_, shared_cache_;
  kernels::Step step_{};
};

}  // namespace deltatune
