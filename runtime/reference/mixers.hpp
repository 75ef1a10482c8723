#pragma once

#include "runtime/reference/maths.hpp"

namespace deltatune::reference {

/// One layer's part of a Snapshot's `recurrent` and `history`.
struct DeltaNetState {
  Vector recurrent, history;
};

/// One layer's cache: [key, value][KV head][capacity][channel], with `length` rows filled so far.
struct KvCache {
  float* values = nullptr;
  std::size_t capacity = 0;
  std::size_t length = 0;
};

/// Both take normalised rows, advance the layer's state, and give what is added to the residual.
Rows deltanet(const ModelShape& shape, const DeltaNetTensors& weights, const Rows& input,
              DeltaNetState state);
Rows attention(const ModelShape& shape, const AttentionTensors& weights, const Rows& input, KvCache cache);

}  // namespace deltatune::reference
