// The token-mixing half of a layer: DeltaNet or attention, between its two projections.
#pragma once

#include <span>
#include <utility>

#include "runtime/engine/batch_shape.hpp"
#include "runtime/engine/dispatcher.hpp"

namespace deltatune {

/// The rows that go through a layer, and the sequences that they belong to.
struct TokenRows {
  int rows, sequences;  ///< Padding included.
  std::span<const Group> groups;
  const kernels::SequenceInfo* infos;
  const kernels::SequenceInfo* host_infos;
  std::byte* residual;
  Half* log = nullptr;  ///< In a round, DeltaNet's projected rows stay here, layer after layer.

  /// Calls `visit(group, its first SequenceInfo)`.
  template <class Visit>
  void for_each_group(Visit visit) const {
    int first = 0;
    for (const Group& group : groups) visit(group, std::exchange(first, first + group.sequences));
  }
};

/// Adds the layer's mixer, with its norm, to the residual.
void enqueue_mixer(const Dispatcher& ops, const LayerWeights& layer, const TokenRows& tokens,
                   Scratch scratch);

/// Attention alone, from projected rows to the gated output.
void enqueue_attention(const Dispatcher& ops, const LayerWeights& layer, const TokenRows& tokens,
                       const Half* projected, Half* mixed, Scratch scratch);

/// Writes an attention layer's keys and values to the cache, for rows whose output nobody reads.
void enqueue_cache_fill(const Dispatcher& ops, const LayerWeights& layer, const TokenRows& tokens,
                        Scratch scratch);

}  // namespace deltatune
