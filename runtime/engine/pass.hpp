#pragma once

#include "runtime/engine/batch_shape.hpp"
#include "runtime/engine/dispatcher.hpp"

namespace deltatune {

struct PassResources {
  const ModelWeights& weights;
  int token_count;  ///< Logits from here on are padding.

  /// For scores: the logprob of each sequence's first id, then from index `batch_shape.last.sequences` on
  /// that of the id after each row. For hidden states: their sum over each sequence.
  float* readings;
  Scratch scratch;
};

/// The forward pass of one slice of tokens. Only a few variants read the header's host copy.
void enqueue_pass(const Dispatcher& ops, const PassResources& resources, const BatchShape& batch_shape,
                  const PassHeader& on_device, const PassHeader& on_host);

bool is_capturable(const Dispatcher& ops, const BatchShape& batch_shape);

}  // namespace deltatune
