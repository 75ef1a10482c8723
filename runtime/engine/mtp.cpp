#include "runtime/engine/mtp.hpp"

#include "runtime/engine/feed_forward.hpp"
#include "runtime/engine/head.hpp"

namespace deltatune {
namespace {

struct BlockInput {
  const Token* ids;
  const kernels::SequenceInfo* carried;  ///< See MtpInput.
  const std::byte* model_residual;
};

/// Starts the block's residual, which is that of `tokens`.
void start_block(const Dispatcher& ops, const ModelWeights& weights, const TokenRows& tokens,
                 const BlockInput& input, Scratch scratch) {
  const MtpWeights& block = weights.mtp.value();
  Half* joined = take_rows(scratch, tokens.rows, 2 * ops.shape().hidden);
  enqueue_embedding(ops, weights, input.ids, tokens.rows, tokens.residual);
  tokens.for_each_group([&](const Group& group, int first) {
    ops.queue().launch(kernels::MtpInput{ops.shape().hidden}, {group.tokens, group.sequences},
                       {tokens.infos + first, input.carried + first, input.model_residual, weights.final_norm,
                        block.embedding_norm, block.hidden_norm, tokens.residual, joined});
  });
  ops.project(Operation::mtp_in, block.in, tokens.rows, scratch, {.in = joined, .out = tokens.residual});
}

}  // namespace

void enqueue_mtp_cache_fill(const Dispatcher& ops, const ModelWeights& weights, const TokenRows& tokens,
                            const PassHeader& on_device, const PassHeader& on_host, Scratch scratch) {
  TokenRows in_block = tokens;
  in_block.residual = scratch.take<std::byte>(tokens.rows * ops.residual_row_bytes());
  start_block(ops, weights, in_block, {on_device.ids, tokens.infos, tokens.residual}, scratch);
  in_block.infos = on_device.mtp_infos;
  in_block.host_infos = on_host.mtp_infos;
  enqueue_cache_fill(ops, weights.mtp.value().layer, in_block, scratch);
}

void enqueue_mtp_drafts(const Dispatcher& ops, const PassResources& resources, const BatchShape& batch_shape,
                        const PassHeader& on_device, const PassHeader& on_host, Scratch scratch) {
  const MtpWeights& block = resources.weights.mtp.value();
  const RoundHeader& round = on_device.round;
  const Group group = batch_shape.draft_group();
  const int rows = group.sequences, sequences = batch_shape.groups.front().sequences;
  auto* residual = scratch.take<std::byte>(rows * ops.residual_row_bytes());
  for (int depth = 1; depth <= batch_shape.outputs.mtp_drafts; ++depth) {
    const int first = (depth - 1) * rows;
    const TokenRows step{
        rows, rows, {&group, 1}, round.draft_infos + first, on_host.round.draft_infos + first, residual};
    start_block(ops, resources.weights, step, {round.draft_ids, depth == 1 ? on_device.infos : step.infos},
                scratch);
    enqueue_mixer(ops, block.layer, step, scratch);
    enqueue_feed_forward(ops, block.layer, rows, residual, scratch);
    enqueue_head(ops, resources, block.norm, step, round.draft_results + first, scratch);
    const kernels::TakeDraft take;
    ops.queue().launch(
        take, {ceil_div(sequences, take.threads())},
        {on_device.infos, sequences, round.draft_results + first, depth, on_device.ids, round.draft_ids});
  }
}

}  // namespace deltatune
