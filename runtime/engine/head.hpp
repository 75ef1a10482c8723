// The two ends of a pass, which the model and its MTP block share.
#pragma once

#include "runtime/engine/mixers.hpp"
#include "runtime/engine/pass.hpp"

namespace deltatune {

void enqueue_embedding(const Dispatcher& ops, const ModelWeights& weights, const Token* ids, int rows,
                       std::byte* residual);

struct Logits {
  const float* data;
  int row_stride;
};

/// The result is in `scratch`, which the next operation reuses.
Logits enqueue_logits(const Dispatcher& ops, const ModelWeights& weights, const kernels::Norm& norm,
                      const std::byte* residual, int rows, Scratch scratch);

/// Gives each SequenceInfo the logits and the hidden state of its one row, and finds their argmax.
void enqueue_head(const Dispatcher& ops, const PassResources& resources, const kernels::Norm& norm,
                  const TokenRows& last, kernels::ArgmaxResult* results, Scratch scratch);

}  // namespace deltatune
