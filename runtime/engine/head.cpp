#include "runtime/engine/head.hpp"

namespace deltatune {

void enqueue_embedding(const Dispatcher& ops, const ModelWeights& weights, const Token* ids, int rows,
                       std::byte* residual) {
  ops.queue().launch(kernels::Embed{ops.shape().hidden, embedding_storage(ops.shape())}, {rows},
                     {ids, weights.embedding, residual});
}

Logits enqueue_logits(const Dispatcher& ops, const ModelWeights& weights, const kernels::Norm& norm,
                      const std::byte* residual, int rows, Scratch scratch) {
  const int stride = round_up(ops.shape().vocabulary, kernels::vector_size);
  auto* logits = scratch.take<float>(std::size_t{1} * rows * stride);
  const Key size{Operation::head, rows, 0, weights.head.part};
  ProjectionOperands operands{projection_of(ops.shape(), size.task()), residual, norm, weights.head.data,
                              logits};
  operands.projection.out_stride = stride;
  ops.run(size, scratch, operands);
  return {logits, stride};
}

void enqueue_head(const Dispatcher& ops, const PassResources& resources, const kernels::Norm& norm,
                  const TokenRows& last, kernels::ArgmaxResult* results, Scratch scratch) {
  const Logits logits = enqueue_logits(ops, resources.weights, norm, last.residual, last.rows, scratch);
  const int vocabulary = ops.shape().vocabulary;
  const int logits_per_block = kernels::Argmax::threads() * kernels::Argmax::logits_per_thread;
  ops.queue().launch(kernels::Argmax{ops.shape().hidden}, {ceil_div(vocabulary, logits_per_block), last.rows},
                     {last.infos, last.residual, norm, logits.data, logits.row_stride, vocabulary,
                      resources.token_count, results});
}

}  // namespace deltatune
