#include "runtime/engine/state_memory.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/ops/scratch.hpp"

namespace deltatune {
namespace {

/// Forks share whole key blocks, so that none reads a row that its parent may yet write.
constexpr int shared_unit = std::lcm(kernels::narrow_key_block, kernels::wide_key_block);

void place_state(kernels::Step& step, const StateSizes& sizes, Scratch space) {
  step.recurrent = space.take<float>(sizes.recurrent);
  step.history = space.take<float>(sizes.history);
  step.hidden = space.take<float>(sizes.hidden);
  step.logits = space.take<float>(sizes.logits);
}

}  // namespace

StateSizes::StateSizes(const ModelShape& shape)
    : recurrent(std::size_t{1} * shape.count(LayerKind::deltanet) * shape.value_heads * shape.value_dim *
                shape.key_dim),
      history(std::size_t{1} * shape.count(LayerKind::deltanet) * (shape.conv_taps - 1) *
              shape.conv_channels()),
      hidden(shape.hidden),
      logits(shape.vocabulary),
      cache_matrices(std::size_t{2} * shape.count(LayerKind::attention) * shape.kv_heads),
      matrices_per_layer(std::size_t{2} * shape.kv_heads),
      cache_columns(shape.attention_dim) {}

std::size_t StateSizes::state_bytes() const {
  std::size_t bytes = 0;
  kernels::Step step{};
  place_state(step, *this, Scratch::unbacked(bytes));
  return bytes;
}

std::size_t StateSizes::cache_bytes(int rows) const {
  return (cache_matrices * rows + kernels::cache_overhang) * row_bytes();
}

kernels::CacheSpan map_cache(Device& device, const StateSizes& sizes, std::size_t matrices, void* data,
                             int rows) {
  const auto per_layer = static_cast<kernels::i64>(sizes.matrices_per_layer);
  kernels::CacheSpan cache{
      .data = static_cast<kernels::Half*>(data), .rows = rows, .layer_rows = per_layer * rows};
  if (device.info().target.has_wgmma() && sizes.cache_matrices > 0) {
    const auto columns = static_cast<std::int64_t>(sizes.cache_columns);
    TiledMatrix tiles{data, static_cast<std::int64_t>(matrices) * rows + kernels::cache_overhang, columns,
                      columns, kernels::narrow_key_block};
    cache.in_narrow_blocks = device.map_tiles(tiles);
    tiles.box_rows = kernels::wide_key_block;
    cache.in_wide_blocks = device.map_tiles(tiles);
  }
  return cache;
}

StateMemory::StateMemory(StatePool& pool, const ModelShape& shape, int capacity)
    : pool_(&pool), sizes_(shape) {
  take_state();
  take_cache(capacity);
  forget();
}

StateMemory::StateMemory(const StateMemory& parent, int length, int capacity)
    : pool_(parent.pool_), sizes_(parent.sizes_) {
  step_.shared_tokens = parent.tokens_to_share(length);
  if (step_.shared_tokens > 0) {
    shared_cache_ = parent.shared_cache_ ? parent.shared_cache_ : parent.cache_;
    step_.shared_cache = parent.shared_cache_ ? parent.step_.shared_cache : parent.step_.cache;
  }
  take_state();
  take_cache(capacity - step_.shared_tokens);
  pool_->device().copy(state_.get(), parent.state_.get(), sizes_.state_bytes());
  copy_rows(parent, length);
}

int StateMemory::tokens_to_share(int length) const {
  return shared_cache_ ? step_.shared_tokens : length / shared_unit * shared_unit;
}

void StateMemory::move_cache(int first, int length, int capacity) {
  const StateMemory before = *this;
  take_cache(capacity - first);
  step_.shared_tokens = first;
  if (first == 0) shared_cache_.reset();
  if (length > 0) copy_rows(before, length);
  pool_->device().synchronize();  // Another stream may be the next to take the old cache.
}

void StateMemory::take_state() {
  state_ = pool_->take(StatePool::Use::fixed_state, sizes_.state_bytes());
  std::size_t used = 0;
  place_state(step_, sizes_, {state_.get(), used});
}

void StateMemory::take_cache(int rows) {
  cache_ = pool_->take(StatePool::Use::cache, sizes_.cache_bytes(rows));
  step_.cache = map_cache(pool_->device(), sizes_, sizes_.cache_matrices, cache_.get(), rows);
}

void StateMemory::copy_rows(const StateMemory& from, int length) {
  for (std::size_t matrix = 0; matrix < sizes_.cache_matrices; ++matrix) {
    std::byte* to = cached_rows(matrix, length)[1].data();
    const auto parts = from.cached_rows(matrix, length);
    const bool shares_the_same = step_.shared_tokens == from.step_.shared_tokens;
    const std::span<std::byte> head = shares_the_same ? std::span<std::byte>() : parts[0];
    const int rows_to_skip = std::max(0, step_.shared_tokens - from.step_.shared_tokens);
    for (const std::span<std::byte> part : {head, parts[1].subspan(rows_to_skip * sizes_.row_bytes())}) {
      if (!part.empty()) pool_->device().copy(to, part.data(), part.size());
      to += part.size();
    }
  }
}

kernels::Step StateMemory::step(int tokens, int position) const {
  kernels::Step step = step_;
  step.tokens = tokens;
  step.position = position;
  return step;
}

void StateMemory::forget() {
  pool_->device().fill(state_.get(), 0, reinterpret_cast<std::byte*>(step_.hidden) - state_.get());
}

void StateMemory::clear_cache_from(int position) {
  const int capacity = step_.shared_tokens + static_cast<int>(step_.cache.rows);
  for (std::size_t matrix = 0; matrix < sizes_.cache_matrices; ++matrix) {
    const auto rows = cached_rows(matrix, capacity)[1].last((capacity - position) * sizes_.row_bytes());
    pool_->device().fill(rows.data(), 0, rows.size());
  }
}

std::array<std::span<std::byte>, 2> StateMemory::cached_rows(std::size_t matrix, int length) const {
  const auto first_rows = [&](const kernels::CacheSpan& cache, int rows) {
    return std::as_writable_bytes(
        std::span(cache.data + matrix * cache.rows * sizes_.cache_columns, rows * sizes_.cache_columns));
  };
  return {first_rows(step_.shared_cache, step_.shared_tokens),
          first_rows(step_.cache, length - step_.shared_tokens)};
}

}  // namespace deltatune
