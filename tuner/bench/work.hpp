#pragma once

#include "runtime/ops/problem.hpp"

namespace deltatune {

/// The FLOPs and bytes that the model's definition calls for, however it is computed.
struct Work {
  double operations = 0;  ///< Multiplications and additions.
  double bytes = 0;       ///< Each input and weight read once, and each output written once.
};

/// One run of an operation. Mixers count from their normalised inputs on.
Work work_of(const ModelShape& shape, const Key& size);

/// How often a pass runs each task on all its tokens, rather than on the last alone.
std::map<Task, int> tasks_over_all_tokens(const ModelShape& shape, int tokens);

/// A forward pass, to the last token's logits. Of a final attention layer, only what those need counts.
Work work_of_pass(const ModelShape& shape, int tokens, int context, Precision precision = {});

/// One decode step of several sequences.
Work work_of_batch(const ModelShape& shape, int sequences, int context, Precision precision);

}  // namespace deltatune
