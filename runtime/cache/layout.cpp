#include "runtime/cache/layout.hpp"

namespace deltatune {
namespace {

/// Kernels load these arrays in vectors, so each starts on a boundary of 256 bytes.
std::size_t padded(std::size_t floats) { return (floats + 63) / 64 * 64; }

}  // namespace

CacheLayout::CacheLayout(const ModelShape& shape, DataType type, int tokens_per_page, int kv_bits)
    : recurrent(std::size_t{1} * shape.count(LayerKind::deltanet) * shape.value_heads * shape.value_dim *
                shape.key_dim),
      convolution(std::size_t{1} * shape.count(LayerKind::deltanet) * (shape.conv_taps - 1) *
                  shape.conv_channels()),
      hidden(shape.hidden),
      logits(shape.vocabulary),
      matrices(std::size_t{2} * shape.kv_layers() * shape.kv_heads),
      matrices_per_layer(std::size_t{2} * shape.kv_heads),
      model_matrices(matrices_per_layer * shape.count(LayerKind::attention)),
      kv_type(type),
      kv_format{static_cast<std::size_t>(shape.attention_dim),
                kv_bits == 8 ? std::nullopt : std::optional(type)},
      page_tokens(tokens_per_page) {}

StateArrays CacheLayout::arrays_at(std::byte* state) const {
  StateArrays arrays{.recurrent = reinterpret_cast<float*>(state)};
  arrays.convolution = arrays.recurrent + padded(recurrent);
  arrays.hidden = arrays.convolution + padded(convolution);
  arrays.logits = arrays.hidden + padded(hidden);
  return arrays;
}

std::size_t CacheLayout::state_bytes() const {
  return (padded(recurrent) + padded(convolution)) * sizeof(float) + outputs_bytes();
}

Outputs CacheLayout::outputs_at(std::byte* place) const {
  auto* floats = reinterpret_cast<float*>(place);
  return {floats, floats + padded(hidden)};
}

std::size_t CacheLayout::outputs_bytes() const { return (padded(hidden) + padded(logits)) * sizeof(float); }

}  // namespace deltatune
