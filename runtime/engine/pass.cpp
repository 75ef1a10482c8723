// The forward pass: enqueues the embedding, the layers and the LM head for one batch shape.
#include "runtime/engine/pass.hpp"

#include <algorithm>

#include "runtime/engine/feed_forward.hpp"
#include "runtime/engine/mixers.hpp"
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
    TokenRows tokens{batch_shape_.rows, batch_shape_.last.sequences,     batch_shape_.groups, header_.infos,
                     on_host_.infos,    take_residual(batch_shape_.rows)};
    last_rows_ = take_residual(batch_shape_.last.sequences);
    queue_.launch(kernels::Embed{shape_.hidden, embedding_storage(shape_)}, {tokens.rows},
                  {header_.ids, weights_.embedding, tokens.residual});

    const PassOutputs& outputs = batch_shape_.outputs;
    const Key step{Operation::step, tokens.rows, batch_shape_.last.context};
    tokens = ops_.is_fused(step) ? through_fused_layers(step, tokens) : through_layers(tokens);
    if (outputs.reading == Reading::scores) score(tokens);
    if (outputs.reading == Reading::mean_hidden) sum_hidden(tokens);
    if (outputs.logits || outputs.reading == Reading::last_hidden) tokens = only_last(tokens);
    if (outputs.reading == Reading::last_hidden) sum_hidden(tokens);
    if (outputs.logits) compute_head(tokens);
  }

 private:
  TokenRows through_layers(TokenRows tokens) {
    const PassOutputs& outputs = batch_shape_.outputs;
    for (const LayerWeights& layer : weights_.layers) {
      // No layer reads the last one's output. If it is attention, all but the last tokens only need to write
      // the KV cache.
      if (&layer == &weights_.layers.back() && layer.kind == LayerKind::attention &&
          !outputs.needs_every_row() && !batch_shape_.is_one_step_each()) {
        enqueue_cache_fill(ops_, layer, tokens, scratch_);
        if (outputs == PassOutputs()) break;
        tokens = only_last(tokens);
      }
      enqueue_mixer(ops_, layer, tokens, scratch_);
      enqueue_feed_forward(ops_, layer, tokens.rows, tokens.residual, scratch_);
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

  TokenRows only_last(const TokenRows& tokens) {
    if (tokens.groups.front().tokens == 1) return tokens;
    const int sequences = batch_shape_.last.sequences;
    queue_.launch(kernels::TakeLast{shape_.hidden}, {sequences}, {tokens.infos, tokens.residual, last_rows_});
    return {sequences,          sequences,           {&batch_shape_.last, 1},
            header_.last_infos, on_host_.last_infos, last_rows_};
  }

  void compute_head(const TokenRows& last) {
    const float* logits = compute_logits(last.residual, last.rows);
    const int logits_per_block = kernels::Argmax::threads() * kernels::Argmax::logits_per_thread;
    queue_.launch(kernels::Argmax{shape_.hidden}, {ceil_div(shape_.vocabulary, logits_per_block), last.rows},
                  {last.infos, last.residual, weights_.final_norm, logits, logits_stride_, shape_.vocabulary,
                   resources_.token_count, header_.argmax_results});
  }

  void score(const TokenRows& tokens) {
    const kernels::Score kernel{shape_.vocabulary};
    const int sequences = batch_shape_.last.sequences;
    queue_.launch(kernel, {sequences},
                  {.targets = header_.ids, .log_probabilities = resources_.readings, .infos = tokens.infos});
    for (int first = 0; first < tokens.rows; first += scoring_rows) {
      const int rows = std::min(scoring_rows, tokens.rows - first);
      const float* logits = compute_logits(tokens.residual + first * row_bytes_, rows);
      queue_.launch(
          kernel, {rows},
          {logits, header_.ids + first + 1, resources_.readings + sequences + first, logits_stride_});
    }
  }

  void sum_hidden(const TokenRows& tokens) {
    queue_.launch(kernels::SumHidden{shape_.hidden}, {batch_shape_.last.sequences},
                  {tokens.infos, tokens.residual, weights_.final_norm, resources_.readings});
  }

  /// The result is in scratch, which the next operation reuses.
  const float* compute_logits(const std::byte* residual, int rows) {
    Scratch scratch = scratch_;
    auto* logits = scratch.take<float>(std::size_t{1} * rows * logits_stride_);
    const Key size{Operation::head, rows, 0, weights_.head.part};
    ProjectionOperands operands{projection_of(shape_, size.task()), residual, weights_.final_norm,
                                weights_.head.data, logits};
    operands.projection.out_stride = logits_stride_;
    ops_.run(size, scratch, operands);
    return logits;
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
  int logits_stride_ = round_up(shape_.vocabulary, kernels::vector_size);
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
  return ops.shape().count(LayerKind::attention) == 0 ||
         (std::ranges::all_of(batch_shape.groups, capturable) && capturable(batch_shape.last));
}

}  // namespace deltatune
