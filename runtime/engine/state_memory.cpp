#include "runtime/engine/state_memory.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/ops/scratch.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

using kernels::Half;

kernels::Step place_state(const StateSizes& sizes, int capacity, Scratch space) {
  return {.recurrent = space.take<float>(sizes.recurrent),
          .history = space.take<float>(sizes.history),
          .hidden = space.take<float>(sizes.hidden),
          .logits = space.take<float>(sizes.logits),
          .cache = space.take<Half>((sizes.cache_matrices * capacity + kernels::cache_overhang) *
                                    sizes.cache_columns),
          .cache_rows = capacity};
}

std::ptrdiff_t bytes_between(const void* from, const void* to) {
  return static_cast<const std::byte*>(to) - static_cast<const std::byte*>(from);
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
      cache_columns(shape.attention_dim) {}

std::size_t StateSizes::fixed_bytes() const {
  std::size_t bytes = 0;
  place_state(*this, 0, Scratch::unbacked(bytes));
  return bytes;
}

StateMemory::StateMemory(Device& device, const ModelShape& shape, int capacity)
    : device_(device), sizes_(shape) {
  place_state(sizes_, capacity, Scratch::unbacked(bytes_));
  memory_ = device.allocate(bytes_);
  step_ = place_state(sizes_, capacity, {memory_.get(), bytes_});
  if (device.info().target.has_wgmma() && sizes_.cache_matrices > 0) {
    const auto rows = static_cast<std::int64_t>(sizes_.cache_matrices) * capacity + kernels::cache_overhang;
    TiledMatrix cache{step_.cache, rows, shape.attention_dim, shape.attention_dim, kernels::narrow_key_block};
    step_.cache_in_narrow_blocks = device.map_tiles(cache);
    cache.box_rows = kernels::wide_key_block;
    step_.cache_in_wide_blocks = device.map_tiles(cache);
  }
  clear();
}

kernels::Step StateMemory::step(int tokens, int position) const {
  kernels::Step step = step_;
  step.tokens = tokens;
  step.position = position;
  return step;
}

StateAddresses StateMemory::addresses() const {
  return {step_.recurrent, step_.history, step_.cache, device_.info().target.half_type(), step_.cache_rows};
}

void StateMemory::forget() { device_.fill(memory_.get(), 0, bytes_between(memory_.get(), step_.hidden)); }
void StateMemory::clear() { device_.fill(memory_.get(), 0, bytes_); }

void StateMemory::copy_from(const StateMemory& other, int length) {
  device_.copy(memory_.get(), other.memory_.get(), bytes_between(memory_.get(), step_.cache));
  for (std::size_t i = 0; length > 0 && i < sizes_.cache_matrices; ++i) {
    device_.copy(cache_matrix(i), other.cache_matrix(i), length * sizes_.cache_columns * sizeof(Half));
  }
}

Snapshot StateMemory::download(int length) const {
  Snapshot snapshot{.length = length,
                    .recurrent = floats(step_.recurrent, sizes_.recurrent),
                    .history = floats(step_.history, sizes_.history),
                    .kv_type = device_.info().target.half_type()};
  if (length == 0) return snapshot;
  const std::size_t matrix_bytes = length * sizes_.cache_columns * sizeof(Half);
  snapshot.kv.resize(sizes_.cache_matrices * matrix_bytes);
  for (std::size_t i = 0; i < sizes_.cache_matrices; ++i)
    device_.download(&snapshot.kv[i * matrix_bytes], cache_matrix(i), matrix_bytes);
  snapshot.hidden = hidden();
  snapshot.logits = logits();
  return snapshot;
}

void StateMemory::upload(const Snapshot& snapshot) {
  // The cache is converted and checked first, so that a refusal changes nothing.
  const DataType type = device_.info().target.half_type();
  const std::size_t matrix_size = snapshot.length * sizes_.cache_columns;
  std::vector<Half> cache(sizes_.cache_matrices * matrix_size);
  std::vector<float> values(matrix_size);
  for (std::size_t first = 0; first < cache.size(); first += matrix_size) {
    widen(snapshot.kv_type, &snapshot.kv[first * size_of(snapshot.kv_type)], values);
    narrow(values, type, &cache[first]);
    widen(type, &cache[first], values);
    if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) {
      throw unavailable(
          "the saved keys and values overflow the {} that this card computes in; use --device cpu",
          name_of(type));
    }
  }

  for (std::size_t first = 0; first < cache.size(); first += matrix_size) {
    device_.upload(cache_matrix(first / matrix_size), &cache[first], matrix_size * sizeof(Half));
  }
  const auto send = [&](float* to, const std::vector<float>& from) {
    if (!from.empty()) device_.upload(to, from.data(), from.size() * sizeof(float));
  };
  send(step_.recurrent, snapshot.recurrent);
  send(step_.history, snapshot.history);
  send(step_.hidden, snapshot.hidden);
  send(step_.logits, snapshot.logits);
}

std::vector<float> StateMemory::floats(const float* from, std::size_t count) const {
  std::vector<float> values(count);
  if (count > 0) device_.download(values.data(), from, count * sizeof(float));
  return values;
}

Half* StateMemory::cache_matrix(std::size_t index) const {
  return step_.cache + index * step_.cache_rows * sizes_.cache_columns;
}

}  // namespace deltatune
