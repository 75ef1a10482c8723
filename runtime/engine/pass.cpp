// The forward pass: enqueues the embedding, the layers and the LM head for one batch shape.
#include "runtime/engine/pass.hpp"

#include <algorithm>

#include "runtime/engine/expert_prefetch.hpp"
#include "runtime/engine/feed_forward.hpp"
#include "runtime/engine/head.hpp"
#include "runtime/engine/mtp.hpp"
#include "runtime/engine/round.hpp"
#include "runtime/ops/fusions.hpp"

namespace deltatune {
namespace {

/// Rows of logits that exist at a time while scoring.
constexpr int scoring_rows = most_sequences;

kernels::StepLayer step_layer_of(const LayerWeights& layer) {
  const auto matrix = [](const ProjectionWeights& parts) {
    return reinterpret_cast<const Half*>(parts.front().data);
  };
  return {layer.mixer_norm,
          layer.mlp_norm,
          matrix(layer.in),
          matrix(layer.out),
          matrix(layer.gate_and_up),
          matrix(layer.down),
          layer.deltanet,
          layer.attention,
          layer.index,
          layer.kind == LayerKind::attention};
}

class Pass {
 public:
  Pass(const Dispatcher& ops, const PassResources& resources, const BatchShape& batch_shape,
       const PassHeader& on_device, const PassHeader& on_host)
      : ops_(ops),
        resources_(resources),
        batch_shape_(batch_shape),
        header_(on_device),
        on_host_(on_host),
        scratch_(resources.scratch) {}

  void enqueue() {
    const PassOutputs& outputs = batch_shape_.outputs;
    if (outputs.is_round) begin_round();
    TokenRows tokens{batch_shape_.rows, batch_shape_.last.sequences,     batch_shape_.groups, header_.infos,
                     on_host_.infos,    take_residual(batch_shape_.rows)};
    last_rows_ = take_residual(batch_shape_.last.sequences);
    enqueue_embedding(ops_, weights_, header_.ids, tokens.rows, tokens.residual);

    const Key step{Operation::step, tokens.rows, batch_shape_.last.context};
    tokens = outputs.is_round      ? through_logged_layers(tokens)
             : ops_.is_fused(step) ? through_fused_layers(step, tokens)
                                   : through_layers(tokens, scratch_);
    if (outputs.mtp_cache) enqueue_mtp_cache_fill(ops_, weights_, tokens, header_, on_host_, scratch_);
    if (outputs.reading == Reading::scores) score(tokens);
    if (outputs.reading == Reading::mean_hidden) sum_hidden(tokens);
    if (outputs.logits || outputs.reading == Reading::last_hidden) tokens = only_last(tokens);
    if (outputs.reading == Reading::last_hidden) sum_hidden(tokens);
    if (outputs.logits)
      enqueue_head(ops_, resources_, weights_.final_norm, tokens, header_.argmax_results, scratch_);
  }

 private:
  /// Kernels prefetch a state before their predecessor has ended. The embedding comes between them and the
  /// replay, and lets none start early.
  void begin_round() {
    enqueue_replay(ops_, weights_, header_.infos, header_.round.logs, batch_shape_.groups.front().sequences);
    if (batch_shape_.outputs.mtp_drafts > 0)
      enqueue_mtp_drafts(ops_, resources_, batch_shape_, header_, on_host_, scratch_);
  }

  TokenRows through_logged_layers(TokenRows tokens) {
    Scratch scratch = scratch_;
    tokens.log = scratch.take<Half>(tokens.rows, log_bytes_per_row(shape_));
    enqueue_save_log(ops_, through_layers(tokens, scratch), header_.round.logs);
    return tokens;
  }

  TokenRows through_layers(TokenRows tokens, Scratch scratch) {
    const PassOutputs& outputs = batch_shape_.outputs;
    const std::span layers = weights_.layers;
    // No layer reads the last one's output. If it is attention, all but the last tokens only need to write
    // the KV cache.
    const bool cuts_last_layer = !layers.empty() && layers.back().kind == LayerKind::attention &&
                                 !outputs.needs_every_row() && !batch_shape_.is_one_step_each();
    ExpertPrefetch prefetch(ops_, layers.first(layers.size() - (cuts_last_layer ? 1 : 0)), tokens.rows);
    for (const LayerWeights& layer : layers) {
      if (cuts_last_layer && &layer == &layers.back()) {
        enqueue_cache_fill(ops_, layer, tokens, scratch);
        if (outputs == PassOutputs()) break;
        tokens = only_last(tokens);
      }
      // The first layer writes most of the residual, so its rounding would outweigh that of the next few.
      const Dispatcher ops = &layer == &layers.front() && !weights_.is_excerpt ? ops_.without_fp8() : ops_;
      enqueue_mixer(ops, layer, tokens, scratch);
      enqueue_feed_forward(ops, layer, tokens.rows, tokens.residual, scratch, prefetch.advance());
    }
    return tokens;
  }

  TokenRows through_fused_layers(const Key& step, TokenRows token) {
    std::vector<kernels::StepLayer> layers;
    std::ranges::transform(weights_.layers, std::back_inserter(layers), step_layer_of);
    const kernels::LayerMail mail = mail_of(ops_.problem(step), ops_.choice(step));
    Half* mailboxes = take_rows(scratch_, layers.size(), mail.count);
    const auto attend_in = [&](int layer, const Half* projected, Half* mixed) {
      enqueue_attention(ops_, weights_.layers.at(layer), token, projected, mixed, scratch_);
    };
    ops_.run(
        step, scratch_,
        StepOperands{layers, token.infos, reinterpret_cast<Half*>(token.residual), mailboxes, attend_in});
    token.residual =
        reinterpret_cast<std::byte*>(mailboxes + (layers.size() - 1) * mail.count + mail.after_mlp);
    return token;
  }

  /// In a round, every row is a last one.
  TokenRows only_last(const TokenRows& tokens) {
    if (tokens.groups.front().tokens == 1) return tokens;
    const int rows = batch_shape_.last.sequences;
    const bool gathers = !batch_shape_.outputs.is_round;
    if (gathers)
      queue_.launch(kernels::TakeLast{shape_.hidden}, {rows}, {tokens.infos, tokens.residual, last_rows_});
    return {rows,
            rows,
            {&batch_shape_.last, 1},
            header_.last_infos,
            on_host_.last_infos,
            gathers ? last_rows_ : tokens.residual};
  }

  void score(const TokenRows& tokens) {
    const kernels::Score kernel{shape_.vocabulary};
    const int sequences = batch_shape_.last.sequences;
    queue_.launch(kernel, {sequences},
                  {.targets = header_.ids, .log_probabilities = resources_.readings, .infos = tokens.infos});
    for (int first = 0; first < tokens.rows; first += scoring_rows) {
      const int rows = std::min(scoring_rows, tokens.rows - first);
      const Logits logits = enqueue_logits(ops_, weights_, weights_.final_norm,
                                           tokens.residual + first * row_bytes_, rows, scratch_);
      queue_.launch(
          kernel, {rows},
          {logits.data, header_.ids + first + 1, resources_.readings + sequences + first, logits.row_stride});
    }
  }

  void sum_hidden(const TokenRows& tokens) {
    queue_.launch(kernels::SumHidden{shape_.hidden}, {batch_shape_.last.sequences},
                  {tokens.infos, tokens.residual, weights_.final_norm, resources_.readings});
  }

  std::byte* take_residual(int rows) { return scratch_.take<std::byte>(rows * row_bytes_); }

  const Dispatcher& ops_;
  const PassResources& resources_;
  const BatchShape& batch_shape_;
  const PassHeader& header_;
  const PassHeader& on_host_;
  Scratch scratch_;
  std::byte* last_rows_ = nullptr;
  const ModelWeights& weights_ = resources_.weights;
  const ModelShape& shape_ = ops_.shape();
  Queue& queue_ = ops_.queue();
  std::size_t row_bytes_ = ops_.residual_row_bytes();
};

}  // namespace

void enqueue_pass(const Dispatcher& ops, const PassResources& resources, const BatchShape& batch_shape,
                  const PassHeader& on_device, const PassHeader& on_host) {
  Pass(ops, resources, batch_shape, on_device, on_host).enqueue();
}

/// Only attention variants ever read the host's SequenceInfos.
bool is_capturable(const Dispatcher& ops, const BatchShape& batch_shape) {
  const auto capturable = [&](const Group& group) {
    const Key size = group.key(Operation::attention);
    return find_variant(size.task(), ops.choice(size).variant)->capturable();
  };
  const Group last = batch_shape.outputs.is_round ? batch_shape.draft_group() : batch_shape.last;
  return ops.shape().kv_layers() == 0 ||
         (std::ranges::all_of(batch_shape.groups, capturable) && capturable(last));
}

}  // namespace deltatune
