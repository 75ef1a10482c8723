// The forward pass: enqueues the embedding, the layers and the LM head for one batch shape.
#include "runtime/engine/pass.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/ops/attention/attention.hpp"
#include "runtime/ops/catalog.hpp"
#include "runtime/ops/fusions.hpp"
#include "runtime/ops/gemm/projection.hpp"
#include "runtime/support/rounding.hpp"

namespace deltatune {
namespace {

/// Rows of logits that exist at a time while scoring.
constexpr int scoring_rows = most_sequences;

/// In prefill, the number of sequences is rounded up to a power of two, so that few distinct choices occur.
Key key_of_choice(Key size) {
  if (size.tokens > 1) size.sequences = power_of_two_from(size.sequences);
  return size;
}

Half* take_rows(Scratch& scratch, std::size_t rows, std::size_t width) {
  return scratch.take<Half>(rows * width);
}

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
  Pass(Queue& queue, const PassResources& resources, const BatchShape& batch_shape,
       const PassHeader& on_device, const PassHeader& on_host)
      : queue_(queue),
        resources_(resources),
        batch_shape_(batch_shape),
        header_(on_device),
        on_host_(on_host),
        scratch_(resources.scratch) {}

  void enqueue() {
    Tokens tokens{batch_shape_.rows, batch_shape_.groups, header_.infos, on_host_.infos,
                  take_residual(batch_shape_.rows)};
    last_rows_ = take_residual(batch_shape_.last.sequences);
    queue_.launch(kernels::Embed{shape_.hidden, embedding_storage(shape_)}, {tokens.rows},
                  {header_.ids, weights_.embedding, tokens.residual});

    const PassOutputs& outputs = batch_shape_.outputs;
    const Key step{Operation::step, tokens.rows, batch_shape_.last.context};
    tokens = is_fused(step) ? through_fused_layers(step, tokens) : through_layers(tokens);
    if (outputs.reading == Reading::scores) score(tokens);
    if (outputs.reading == Reading::mean_hidden) sum_hidden(tokens);
    if (outputs.logits || outputs.reading == Reading::last_hidden) tokens = only_last(tokens);
    if (outputs.reading == Reading::last_hidden) sum_hidden(tokens);
    if (outputs.logits) compute_head(tokens);
  }

 private:
  struct Tokens {
    int rows;
    std::span<const Group> groups;
    const kernels::SequenceInfo* infos;
    const kernels::SequenceInfo* host_infos;
    std::byte* residual;

    /// Calls `visit(group, its first SequenceInfo)`.
    template <class Visit>
    void for_each_group(Visit visit) const {
      int first = 0;
      for (const Group& group : groups) visit(group, std::exchange(first, first + group.sequences));
    }
  };

  Tokens through_layers(Tokens tokens) {
    const PassOutputs& outputs = batch_shape_.outputs;
    for (const LayerWeights& layer : weights_.layers) {
      // No layer reads the last one's output. If it is attention, all but the last tokens only need to write
      // the KV cache.
      if (&layer == &weights_.layers.back() && layer.kind == LayerKind::attention &&
          !outputs.needs_every_row() && !batch_shape_.is_one_step_each()) {
        fill_cache(layer, tokens);
        if (outputs == PassOutputs()) break;
        tokens = only_last(tokens);
      }
      layer.kind == LayerKind::attention ? attention(layer, tokens) : deltanet(layer, tokens);
      mlp(layer, tokens);
    }
    return tokens;
  }

  Tokens through_fused_layers(const Key& step, Tokens token) {
    std::vector<kernels::StepLayer> layers;
    std::ranges::transform(weights_.layers, std::back_inserter(layers), step_layer_of);
    const kernels::LayerMail mail = mail_of({shape_, target_, step}, choice(step));
    Half* mailboxes = take_rows(scratch_, layers.size(), mail.count);
    const auto attend_in = [&](int layer, const Half* projected, Half* mixed) {
      attend(weights_.layers.at(layer), token, scratch_, projected, mixed);
    };
    run(step, scratch_,
        StepOperands{layers, token.infos, reinterpret_cast<Half*>(token.residual), mailboxes, attend_in});
    token.residual =
        reinterpret_cast<std::byte*>(mailboxes + (layers.size() - 1) * mail.count + mail.after_mlp);
    return token;
  }

  void deltanet(const LayerWeights& layer, const Tokens& tokens) {
    const kernels::DeltaHeads heads = delta_heads(shape_);
    Scratch scratch = scratch_;
    kernels::DeltaMixer mixer{.infos = tokens.infos,
                              .layer = layer.index,
                              .weights = layer.deltanet,
                              .projected = take_rows(scratch, tokens.rows, heads.projected_width()),
                              .out = take_rows(scratch, tokens.rows, heads.out_width())};
    const ProjectionOperands in{.in = tokens.residual, .norm = layer.mixer_norm, .out = mixer.projected};
    if (const Key convolution{Operation::convolution, tokens.rows};
        batch_shape_.last.sequences == 1 && is_fused(convolution)) {
      mixer.sequence_rows = round_up(tokens.rows, kernels::largest_chunk);
      mixer.normalised = take_rows(scratch, mixer.sequence_rows, heads.channels());
      run(convolution, scratch,
          ProjectionOperands{projection_of(shape_, {Operation::deltanet_in}), in.in, in.norm,
                             layer.in.front().data, in.out, mixer});
    } else {
      project(Operation::deltanet_in, layer.in, tokens.rows, scratch, in);
    }
    tokens.for_each_group([&](const Group& group, int first) {
      mixer.infos = tokens.infos + first;
      run(group.key(Operation::deltanet), scratch, mixer);
    });
    project(Operation::deltanet_out, layer.out, tokens.rows, scratch,
            {.in = mixer.out, .out = tokens.residual});
  }

  void attention(const LayerWeights& layer, const Tokens& tokens) {
    const kernels::AttentionHeads heads = attention_heads(shape_);
    Scratch scratch = scratch_;
    Half* projected = take_rows(scratch, tokens.rows, heads.projected_width());
    Half* mixed = take_rows(scratch, tokens.rows, heads.out_width());
    project(Operation::attention_in, layer.in, tokens.rows, scratch,
            {.in = tokens.residual, .norm = layer.mixer_norm, .out = projected});
    attend(layer, tokens, scratch, projected, mixed);
    project(Operation::attention_out, layer.out, tokens.rows, scratch, {.in = mixed, .out = tokens.residual});
  }

  void attend(const LayerWeights& layer, const Tokens& tokens, Scratch scratch, const Half* projected,
              Half* mixed) {
    tokens.for_each_group([&](const Group& group, int first) {
      run(group.key(Operation::attention), scratch,
          AttentionOperands{{.infos = tokens.infos + first,
                             .layer = layer.index,
                             .weights = layer.attention,
                             .projected = projected,
                             .out = mixed},
                            std::span(tokens.host_infos + first, group.sequences)});
    });
  }

  void fill_cache(const LayerWeights& layer, const Tokens& tokens) {
    Scratch scratch = scratch_;
    const kernels::AttentionHeads heads = attention_heads(shape_);
    Half* projected = take_rows(scratch, tokens.rows, heads.projected_width());
    ProjectionWeights keys_and_values;
    for (const PartWeights& weights : layer.in) {
      const Projection all = projection_of(shape_, {Operation::attention_in, weights.part});
      const int queries = std::max(0, heads.k(0) - weights.first_output);
      if (queries == all.outputs) continue;
      keys_and_values.push_back({{weights.part.type, all.outputs - queries},
                                 weights.first_output + queries,
                                 weights.data + all.storage.bytes(kernels::i64{queries} * all.inputs)});
    }
    project(Operation::attention_in, keys_and_values, tokens.rows, scratch,
            {.in = tokens.residual, .norm = layer.mixer_norm, .out = projected});
    tokens.for_each_group([&](const Group& group, int first) {
      apply_rope(queue_, shape_, group.key(Operation::attention),
                 {tokens.infos + first, layer.index, layer.attention, projected});
    });
  }

  void mlp(const LayerWeights& layer, const Tokens& tokens) {
    const int chunk =
        std::min(tokens.rows, value_of(choice({Operation::mlp, tokens.rows}).knobs, "chunk_tokens"));
    Scratch scratch = scratch_;
    Half* activated = take_rows(scratch, chunk, shape_.mlp);
    for (int first = 0; first < tokens.rows; first += chunk) {
      const int rows = std::min(chunk, tokens.rows - first);
      std::byte* residual = tokens.residual + first * row_bytes_;
      activate(layer, rows, scratch, residual, activated);
      project(Operation::mlp_down, layer.down, rows, scratch, {.in = activated, .out = residual});
    }
  }

  /// Where gate and up differ in type, they are separate GEMMs, so SwiGLU is a kernel of its own.
  void activate(const LayerWeights& layer, int rows, Scratch scratch, const std::byte* residual,
                Half* activated) {
    const bool apart = layer.gate_and_up.size() > 1;
    Half* out = apart ? take_rows(scratch, rows, 2 * shape_.mlp) : activated;
    project(Operation::mlp_up, layer.gate_and_up, rows, scratch,
            {.in = residual, .norm = layer.mlp_norm, .out = out});
    if (apart) apply_swiglu(queue_, shape_.mlp, {out, activated, rows});
  }

  Tokens only_last(const Tokens& tokens) {
    if (tokens.groups.front().tokens == 1) return tokens;
    const int sequences = batch_shape_.last.sequences;
    queue_.launch(kernels::TakeLast{shape_.hidden}, {sequences}, {tokens.infos, tokens.residual, last_rows_});
    return {sequences, {&batch_shape_.last, 1}, header_.last_infos, on_host_.last_infos, last_rows_};
  }

  void compute_head(const Tokens& last) {
    const float* logits = compute_logits(last.residual, last.rows);
    const int logits_per_block = kernels::Argmax::threads() * kernels::Argmax::logits_per_thread;
    queue_.launch(kernels::Argmax{shape_.hidden}, {ceil_div(shape_.vocabulary, logits_per_block), last.rows},
                  {last.infos, last.residual, weights_.final_norm, logits, logits_stride_, shape_.vocabulary,
                   resources_.token_count, header_.argmax_results});
  }

  void score(const Tokens& tokens) {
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

  void sum_hidden(const Tokens& tokens) {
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
    run(size, scratch, operands);
    return logits;
  }

  /// One GEMM for each part, with their outputs side by side in `operands.out`.
  void project(Operation operation, const ProjectionWeights& parts, int rows, Scratch scratch,
               const ProjectionOperands& operands) {
    for (const PartWeights& weights : parts) {
      ProjectionOperands own = operands;
      own.projection = projection_of(shape_, {operation, weights.part});
      own.weight = weights.data;
      if (weights.part.outputs > 0) {
        own.projection.out_stride = projection_of(shape_, {operation}).weight_rows();
        own.out = static_cast<Half*>(operands.out) + weights.first_output;
      }
      run({operation, rows, 0, weights.part}, scratch, own);
    }
  }

  void run(const Key& size, Scratch scratch, const Operands& operands) {
    launch(queue_, scratch, {shape_, target_, size}, choice(size), operands);
  }

  const Choice& choice(const Key& size) {
    const auto known = choices_.find(size);
    return known != choices_.end() ? known->second
                                   : choices_[size] = resources_.plan.choose(key_of_choice(size));
  }

  bool is_fused(const Key& size) { return choice(size).variant != unfused; }

  std::byte* take_residual(int rows) { return scratch_.take<std::byte>(rows * row_bytes_); }

  Queue& queue_;
  const PassResources& resources_;
  const BatchShape& batch_shape_;
  const PassHeader& header_;
  const PassHeader& on_host_;
  Scratch scratch_;
  std::byte* last_rows_ = nullptr;
  const ModelWeights& weights_ = resources_.weights;
  const ModelShape& shape_ = resources_.plan.shape();
  const Target& target_ = resources_.plan.target();
  int logits_stride_ = round_up(shape_.vocabulary, kernels::vector_size);
  std::size_t row_bytes_ = shape_.hidden * size_of(residual_type(target_));
  std::map<Key, Choice> own_choices_;
  std::map<Key, Choice>& choices_ = resources_.choices != nullptr ? *resources_.choices : own_choices_;
};

}  // namespace

void enqueue_pass(Queue& queue, const PassResources& resources, const BatchShape& batch_shape,
                  const PassHeader& on_device, const PassHeader& on_host) {
  Pass(queue, resources, batch_shape, on_device, on_host).enqueue();
}

/// Only attention variants ever read the host's SequenceInfos.
bool is_capturable(const Plan& plan, const BatchShape& batch_shape) {
  const auto capturable = [&](const Group& group) {
    const Key size = key_of_choice(group.key(Operation::attention));
    return find_variant(size.task(), plan.choose(size).variant)->capturable();
  };
  return plan.shape().count(LayerKind::attention) == 0 ||
         (std::ranges::all_of(batch_shape.groups, capturable) && capturable(batch_shape.last));
}

}  // namespace deltatune
