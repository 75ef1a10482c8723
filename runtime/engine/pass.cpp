#include "runtime/engine/pass.hpp"

#include <algorithm>
#include <map>

#include "runtime/ops/attention.hpp"
#include "runtime/ops/catalog.hpp"
#include "runtime/ops/quantised.hpp"

namespace deltatune {
namespace {

using Ending = PassForm::Ending;

/// Rows of logits that exist at a time while scoring.
constexpr int scoring_rows = 256;

/// Rows of a quantised head that exist in 16 bits at a time while scoring.
constexpr int expanded_head_rows = 8192;

class Pass {
 public:
  Pass(Queue& queue, const PassResources& resources, const PassForm& form, const PassHeader& header)
      : queue_(queue), resources_(resources), form_(form), header_(header), scratch_(resources.scratch) {}

  void enqueue() {
    const ModelWeights& weights = resources_.weights;
    Tokens tokens{form_.rows, form_.context, &resources_.header->all, &header_.all,
                  take_residual(form_.rows)};
    std::byte* last_row = take_residual(1);
    queue_.launch(kernels::Embed{shape_.hidden, embedding_storage(shape_)}, {tokens.rows},
                  {tokens.step, ids(), weights.embedding, tokens.residual});

    for (const LayerWeights& layer : weights.layers) {
      // No layer reads the last one's output. If it is attention, all but the last token need only leave
      // their keys and values.
      if (&layer == &weights.layers.back() && layer.kind == LayerKind::attention &&
          form_.ending != Ending::scores && tokens.rows > 1) {
        fill_cache(layer, tokens);
        if (form_.ending == Ending::state) return;
        tokens = only_last(tokens, last_row);
      }
      mix(layer, tokens);
      mlp(layer, tokens);
    }
    if (form_.ending == Ending::scores) score(tokens);
    if (form_.ending != Ending::state) conclude(only_last(tokens, last_row));
  }

 private:
  struct Tokens {
    int rows;
    int context;
    const kernels::Step* step;
    const kernels::Step* host_step;
    std::byte* residual;
  };

  void mix(const LayerWeights& layer, const Tokens& tokens) {
    const bool attends = layer.kind == LayerKind::attention;
    const Operation in = attends ? Operation::attention_in : Operation::deltanet_in;
    const Operation out = attends ? Operation::attention_out : Operation::deltanet_out;
    Scratch scratch = scratch_;
    auto* projected = scratch.take<Half>(std::size_t{1} * tokens.rows * projection_of(shape_, {in}).outputs);
    auto* mixed = scratch.take<Half>(std::size_t{1} * tokens.rows * projection_of(shape_, {out}).inputs);

    project(in, layer.in, tokens.rows, scratch,
            {.in = tokens.residual, .norm = layer.mixer_norm, .out = projected});
    if (attends) {
      run({Operation::attention, tokens.rows, tokens.context}, scratch,
          AttentionOperands{{.step = tokens.step,
                             .layer = layer.index,
                             .weights = layer.attention,
                             .projected = projected,
                             .out = mixed},
                            *tokens.host_step});
    } else {
      run({Operation::deltanet, tokens.rows}, scratch,
          kernels::DeltaMixer{.step = tokens.step,
                              .layer = layer.index,
                              .weights = layer.deltanet,
                              .projected = projected,
                              .out = mixed});
    }
    project(out, layer.out, tokens.rows, scratch, {.in = mixed, .out = tokens.residual});
  }

  void fill_cache(const LayerWeights& layer, const Tokens& tokens) {
    Scratch scratch = scratch_;
    const kernels::AttentionHeads heads = attention_heads(shape_);
    auto* projected = scratch.take<Half>(std::size_t{1} * tokens.rows * heads.projected_width());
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
    rotate(queue_, shape_, tokens.rows, {tokens.step, layer.index, layer.attention, projected});
  }

  void mlp(const LayerWeights& layer, const Tokens& tokens) {
    const int chunk =
        std::min(tokens.rows, value_of(choice({Operation::mlp, tokens.rows}).knobs, "chunk_tokens"));
    Scratch scratch = scratch_;
    auto* activated = scratch.take<Half>(std::size_t{1} * chunk * shape_.mlp);
    for (int first = 0; first < tokens.rows; first += chunk) {
      const int rows = std::min(chunk, tokens.rows - first);
      std::byte* residual = tokens.residual + first * row_bytes_;
      activate(layer, rows, scratch, residual, activated);
      project(Operation::mlp_down, layer.down, rows, scratch, {.in = activated, .out = residual});
    }
  }

  /// Where gate and up differ in type, no one product sees both, and SwiGLU follows by itself.
  void activate(const LayerWeights& layer, int rows, Scratch scratch, const std::byte* residual,
                Half* activated) {
    const bool apart = layer.gate_and_up.size() > 1;
    Half* out = apart ? scratch.take<Half>(std::size_t{2} * rows * shape_.mlp) : activated;
    project(Operation::mlp_up, layer.gate_and_up, rows, scratch,
            {.in = residual, .norm = layer.mlp_norm, .out = out});
    if (apart) apply_swiglu(queue_, shape_.mlp, {out, activated, rows});
  }

  Tokens only_last(const Tokens& tokens, std::byte* last_row) {
    if (tokens.rows == 1) return tokens;
    queue_.launch(kernels::TakeLast{shape_.hidden}, {}, {tokens.step, tokens.residual, last_row});
    return {1, form_.last_context, &resources_.header->last, &header_.last, last_row};
  }

  void conclude(const Tokens& last) {
    const ModelWeights& weights = resources_.weights;
    project(Operation::head, {weights.head}, 1, scratch_,
            {.in = last.residual, .norm = weights.final_norm, .step = last.step});
    const int logits_per_block = kernels::Conclude::threads() * kernels::Conclude::logits_per_thread;
    queue_.launch(kernels::Conclude{shape_.hidden}, {ceil_div(shape_.vocabulary, logits_per_block)},
                  {last.step, last.residual, weights.final_norm, shape_.vocabulary, resources_.token_count,
                   &resources_.header->verdict});
  }

  void score(const Tokens& tokens) {
    Scratch scratch = scratch_;
    const int stride = round_up(shape_.vocabulary, kernels::vector_size);
    auto* normed = scratch.take<Half>(std::size_t{1} * tokens.rows * shape_.hidden);
    auto* logits = scratch.take<float>(std::size_t{1} * std::min(scoring_rows, tokens.rows) * stride);
    apply_norm(queue_, shape_.hidden, {tokens.residual, resources_.weights.final_norm, normed, tokens.rows});
    for (int first = 0; first < tokens.host_step->tokens; first += scoring_rows) {
      const int rows = std::min(scoring_rows, tokens.host_step->tokens - first);
      multiply_by_head({.m = rows,
                        .k = shape_.hidden,
                        .a = {normed + std::ptrdiff_t{first} * shape_.hidden, shape_.hidden},
                        .out = {logits, stride}},
                       scratch);
      queue_.launch(kernels::Score{shape_.vocabulary}, {rows},
                    {logits, ids() + first + 1, resources_.scores + first, stride});
    }
  }

  /// `product` lacks only its second operand.
  void multiply_by_head(Product product, Scratch scratch) {
    const PartWeights& head = resources_.weights.head;
    Projection piece = projection_of(shape_, {Operation::head, head.part});
    const bool quantised = piece.storage.layout != Storage::halves;
    const int piece_rows = quantised ? std::min(expanded_head_rows, shape_.vocabulary) : shape_.vocabulary;
    Half* expanded = quantised ? scratch.take<Half>(std::size_t{1} * piece_rows * shape_.hidden) : nullptr;
    auto* const logits = static_cast<float*>(product.out.data);
    for (int first = 0; first < shape_.vocabulary; first += piece_rows) {
      const void* weight = head.data + piece.storage.bytes(kernels::i64{first} * shape_.hidden);
      product.n = piece.outputs = std::min(piece_rows, shape_.vocabulary - first);
      if (quantised) expand(queue_, piece, weight, expanded);
      product.b = {quantised ? expanded : weight, shape_.hidden};
      product.out.data = logits + first;
      queue_.multiply(product);
    }
  }

  /// One product for each part, side by side in `operands.out`.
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
    return known != choices_.end() ? known->second : choices_[size] = resources_.plan.choose(size);
  }

  std::byte* take_residual(int rows) { return scratch_.take<std::byte>(rows * row_bytes_); }
  [[nodiscard]] const int* ids() const { return reinterpret_cast<const int*>(resources_.header + 1); }

  Queue& queue_;
  const PassResources& resources_;
  const PassForm& form_;
  const PassHeader& header_;
  Scratch scratch_;
  const ModelShape& shape_ = resources_.plan.shape();
  const Target& target_ = resources_.plan.target();
  std::size_t row_bytes_ = shape_.hidden * size_of(residual_type(target_));
  std::map<Key, Choice> choices_;
};

}  // namespace

PassForm PassForm::of(int tokens, int position, Ending ending) {
  return {padded_rows(tokens), ending, typical_context(tokens, position),
          typical_context(1, position + tokens - 1)};
}

void enqueue_pass(Queue& queue, const PassResources& resources, const PassForm& form,
                  const PassHeader& header) {
  Pass(queue, resources, form, header).enqueue();
}

bool is_capturable(const Plan& plan, const PassForm& form) {
  if (form.ending == Ending::scores) return false;
  const auto capturable = [&](const Key& size) {
    return find_variant(size.task(), plan.choose(size).variant)->capturable();
  };
  return std::ranges::all_of(tasks_of(plan.shape()), [&](const auto& entry) {
    const Task& task = entry.first;
    if (task.operation == Operation::head) return capturable(Key::of(task, 1));
    if (task.operation != Operation::attention) return capturable(Key::of(task, form.rows));
    return capturable(Key::of(task, form.rows, form.context)) &&
           capturable(Key::of(task, 1, form.last_context));
  });
}

PassSurvey survey_passes(const Plan& plan, int longest) {
  PassSurvey survey;
  // Layers with the same tasks launch alike, but for the last.
  const ModelWeights weights =
      stand_in_weights(with_layers(plan.shape(), typical_layers(plan.shape()))).weights;
  std::size_t ignored = 0;
  Scratch nowhere = Scratch::unbacked(ignored);
  const PassResources resources{
      plan, weights, 0, nowhere.take<PassHeader>(1), nowhere.take<float>(1), survey.scratch()};
  const kernels::Step step{.tokens = 1, .cache = nowhere.take<Half>(1)};
  const PassHeader header{step, step};

  const int slice = std::min(longest, plan.slice_tokens());
  for (int rows = 1; rows <= slice; rows = padded_rows(rows + 1)) {
    const PassForm early{rows, Ending::logits, typical_context(rows, 0), typical_context(1, 0)};
    enqueue_pass(survey, resources, early, header);
    enqueue_pass(survey, resources, PassForm::of(rows, longest_slice, Ending::logits), header);
    enqueue_pass(survey, resources, PassForm::of(rows, longest_slice, Ending::scores), header);
    survey.products.clear();
    survey.scratch_by_slice[rows] = survey.scratch_bytes;
  }
  return survey;
}

}  // namespace deltatune
