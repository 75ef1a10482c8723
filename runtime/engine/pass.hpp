#pragma once

#include "runtime/engine/batch_shape.hpp"
#include "runtime/engine/weights.hpp"
#include "runtime/ops/plan.hpp"

namespace deltatune {

struct PassResources {
  const Plan& plan;
  const ModelWeights& weights;
  int token_count;  ///< Logits from here on are padding.

  /// Scores are those of each sequence's first id, from `batch_shape.last.sequences` on those of the id after
  /// each row. Hidden states are summed over each sequence.
  float* readings;
  Scratch scratch;

  /// What the plan chose in earlier passes, which is half the cost of a dry run. May be null.
  std::map<Key, Choice>* choices = nullptr;
};

/// One slice of tokens through the whole model. Of the two copies of the header, few variants read the
/// host's.
void enqueue_pass(Queue& queue, const PassResources& resources, const BatchShape& batch_shape,
                  const PassHeader& on_device, const PassHeader& on_host);

bool is_capturable(const Plan& plan, const BatchShape& batch_shape);

}  // namespace deltatune
