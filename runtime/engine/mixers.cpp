#include "runtime/engine/mixers.hpp"

#include <algorithm>

#include "runtime/ops/attention/attention.hpp"

namespace deltatune {
namespace {

void deltanet_layer(const Dispatcher& ops, const LayerWeights& layer, const TokenRows& tokens,
                    Scratch scratch) {
  const kernels::DeltaHeads heads = delta_heads(ops.shape());
  Half* projected = tokens.log != nullptr
                        ? tokens.log + std::size_t{1} * layer.index * tokens.rows * heads.projected_width()
                        : take_rows(scratch, tokens.rows, heads.projected_width());
  kernels::DeltaMixer mixer{.infos = tokens.infos,
                            .layer = layer.index,
                            .weights = layer.deltanet,
                            .projected = projected,
                            .out = take_rows(scratch, tokens.rows, heads.out_width())};
  const ProjectionOperands in{.in = tokens.residual, .norm = layer.mixer_norm, .out = mixer.projected};
  if (const Key convolution{Operation::convolution, tokens.rows};
      tokens.sequences == 1 && ops.is_fused(convolution)) {
    mixer.sequence_rows = round_up(tokens.rows, kernels::largest_chunk);
    mixer.normalised = take_rows(scratch, mixer.sequence_rows, heads.channels());
    ops.run(convolution, scratch,
            ProjectionOperands{projection_of(ops.shape(), {Operation::deltanet_in}), in.in, in.norm,
                               layer.in.front().data, in.out, mixer});
  } else {
    ops.project(Operation::deltanet_in, layer.in, tokens.rows, scratch, in);
  }
  tokens.for_each_group([&](const Group& group, int first) {
    mixer.infos = tokens.infos + first;
    ops.run(group.key(Operation::deltanet), scratch, mixer);
  });
  ops.project(Operation::deltanet_out, layer.out, tokens.rows, scratch,
              {.in = mixer.out, .out = tokens.residual});
}

void attention_layer(const Dispatcher& ops, const LayerWeights& layer, const TokenRows& tokens,
                     Scratch scratch) {
  const kernels::AttentionHeads heads = attention_heads(ops.shape());
  Half* projected = take_rows(scratch, tokens.rows, heads.projected_width());
  Half* mixed = take_rows(scratch, tokens.rows, heads.out_width());
  ops.project(Operation::attention_in, layer.in, tokens.rows, scratch,
              {.in = tokens.residual, .norm = layer.mixer_norm, .out = projected});
  enqueue_attention(ops, layer, tokens, projected, mixed, scratch);
  ops.project(Operation::attention_out, layer.out, tokens.rows, scratch,
              {.in = mixed, .out = tokens.residual});
}

/// The layer's input projection without the queries and their gates.
ProjectionWeights keys_and_values(const ModelShape& shape, const LayerWeights& layer) {
  ProjectionWeights parts;
  for (const PartWeights& weights : layer.in) {
    const Projection all = projection_of(shape, {Operation::attention_in, weights.part});
    const int queries = std::max(0, attention_heads(shape).k(0) - weights.first_output);
    if (queries == all.outputs) continue;
    parts.push_back({{weights.part.type, all.outputs - queries},
                     weights.first_output + queries,
                     weights.data + all.storage.bytes(kernels::i64{queries} * all.inputs)});
  }
  return parts;
}

}  // namespace

void enqueue_mixer(const Dispatcher& ops, const LayerWeights& layer, const TokenRows& tokens,
                   Scratch scratch) {
  (layer.kind == LayerKind::attention ? attention_layer : deltanet_layer)(ops, layer, tokens, scratch);
}

void enqueue_attention(const Dispatcher& ops, const LayerWeights& layer, const TokenRows& tokens,
                       const Half* projected, Half* mixed, Scratch scratch) {
  tokens.for_each_group([&](const Group& group, int first) {
    ops.run(group.key(Operation::attention), scratch,
            AttentionOperands{{.infos = tokens.infos + first,
                               .layer = layer.index,
                               .weights = layer.attention,
                               .projected = projected,
                               .out = mixed},
                              std::span(tokens.host_infos + first, group.sequences)});
  });
}

void enqueue_cache_fill(const Dispatcher& ops, const LayerWeights& layer, const TokenRows& tokens,
                        Scratch scratch) {
  Half* projected = take_rows(scratch, tokens.rows, attention_heads(ops.shape()).projected_width());
  ops.project(Operation::attention_in, keys_and_values(ops.shape(), layer), tokens.rows, scratch,
              {.in = tokens.residual, .norm = layer.mixer_norm, .out = projected});
  tokens.for_each_group([&](const Group& group, int first) {
    apply_rope(ops.queue(), ops.problem(group.key(Operation::attention)),
               {tokens.infos + first, layer.index, layer.attention, projected});
  });
}

}  // namespace deltatune
