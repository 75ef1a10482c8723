#include "runtime/engine/pass.hpp"

#include <algorithm>
#include <map>

#include "runtime/ops/attention.hpp"
#include "runtime/ops/catalog.hpp"
#include "runtime/ops/projection.hpp"

namespace deltatune {
namespace {

using Ending = PassForm::Ending;

/// Rows of logits that exist at a time while scoring.
constexpr int scoring_rows = 256;

class Pass {
 public:
  Pass(Queue& queue, const PassResources& resources, const PassForm& form, const PassHeader& header)
      : queue_(queue), resources_(resources), form_(form), header_(header), scratch_(resources.scratch) {}

  void enqueue() {
    const ModelWeights& weights = resources_.weights;
    Tokens tokens{form_.rows, form_.context, &resources_.header->all, &header_.all,
                  take_residual(form_.rows)};
    std::byte* last_row = take_residual(1);
    queue_.launch(kernels::Embed{shape_.hidden}, {tokens.rows},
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
    auto* projected = scratch.take<Half>(std::size_t{1} * tokens.rows * projection_of(shape_, in).outputs);
    auto* mixed = scratch.take<Half>(std::size_t{1} * tokens.rows * projection_of(shape_, out).inputs);

    project(in, tokens.rows, scratch,
            {.in = tokens.residual, .norm = layer.mixer_norm, .weight = layer.in, .out = projected});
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
    project(out, tokens.rows, scratch, {.in = mixed, .weight = layer.out, .out = tokens.residual});
  }

  void fill_cache(const LayerWeights& layer, const Tokens& tokens) {
    Scratch scratch = scratch_;
    const kernels::AttentionHeads heads = attention_heads(shape_);
    const int first = heads.k(0);
    auto* projected = scratch.take<Half>(std::size_t{1} * tokens.rows * heads.projected_width());
    // What was tuned for the whole projection says nothing about this part of it.
    const Key size{Operation::attention_in, tokens.rows};
    launch(queue_, scratch, {shape_, target_, size}, resources_.plan.choose_untuned(size),
           ProjectionOperands{
               {shape_.hidden, heads.projected_width() - first, Epilogue::store, heads.projected_width()},
               tokens.residual,
               layer.mixer_norm,
               layer.in + std::ptrdiff_t{first} * shape_.hidden,
               projected + first});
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
      project(Operation::mlp_up, rows, scratch,
              {.in = residual, .norm = layer.mlp_norm, .weight = layer.gate_and_up, .out = activated});
      project(Operation::mlp_down, rows, scratch, {.in = activated, .weight = layer.down, .out = residual});
    }
  }

  Tokens only_last(const Tokens& tokens, std::byte* last_row) {
    if (tokens.rows == 1) return tokens;
    queue_.launch(kernels::TakeLast{shape_.hidden}, {}, {tokens.step, tokens.residual, last_row});
    return {1, form_.last_context, &resources_.header->last, &header_.last, last_row};
  }

  void conclude(const Tokens& last) {
    const ModelWeights& weights = resources_.weights;
    multiply_vector(queue_,
                    {{shape_.hidden, shape_.vocabulary, Epilogue::logits},
                     last.residual,
                     weights.final_norm,
                     weights.head,
                     nullptr,
                     last.step},
                    4, 4);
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
      queue_.multiply({.m = rows,
                       .n = shape_.vocabulary,
                       .k = shape_.hidden,
                       .a = {normed + std::ptrdiff_t{first} * shape_.hidden, shape_.hidden},
                       .b = {resources_.weights.head, shape_.hidden},
                       .out = {logits, stride}});
      queue_.launch(kernels::Score{shape_.vocabulary}, {rows},
                    {logits, ids() + first + 1, resources_.scores + first, stride});
    }
  }

  void project(Operation operation, int rows, Scratch scratch, ProjectionOperands operands) {
    operands.projection = projection_of(shape_, operation);
    run({operation, rows}, scratch, operands);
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

/// Layers of one kind launch alike, but for the last, so a survey needs no more than three.
ModelWeights typical_layers(const ModelShape& shape) {
  ModelShape shortened = shape;
  shortened.layers.clear();
  for (const LayerKind kind : {LayerKind::deltanet, LayerKind::attention}) {
    if (shape.count(kind) > 0) shortened.layers.push_back(kind);
  }
  shortened.layers.push_back(shape.layers.back());
  return stand_in_weights(shortened);
}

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
    return runs_per_pass(plan.shape(), size.operation) == 0 ||
           find_variant(size.operation, plan.choose(size).variant)->capturable();
  };
  return capturable({Operation::attention, form.rows, form.context}) &&
         capturable({Operation::attention, 1, form.last_context}) &&
         std::all_of(all_operations.begin(), all_operations.end(), [&](Operation operation) {
           return operation == Operation::attention || capturable({operation, form.rows});
         });
}

Survey survey_passes(const Plan& plan) {
  Survey survey;
  const ModelWeights weights = typical_layers(plan.shape());
  std::size_t ignored = 0;
  Scratch nowhere = Scratch::unbacked(ignored);
  const PassResources resources{
      plan, weights, 0, nowhere.take<PassHeader>(1), nowhere.take<float>(1), survey.scratch()};
  const kernels::Step step{.tokens = 1, .cache = nowhere.take<Half>(1)};
  const PassHeader header{step, step};

  const int slice = plan.slice_tokens();
  for (int rows = 1; rows <= slice; rows = padded_rows(rows + 1)) {
    const PassForm early{rows, Ending::logits, typical_context(rows, 0), typical_context(1, 0)};
    enqueue_pass(survey, resources, early, header);
    enqueue_pass(survey, resources, PassForm::of(rows, longest_slice, Ending::logits), header);
    enqueue_pass(survey, resources, PassForm::of(rows, longest_slice, Ending::scores), header);
    survey.products.clear();
  }
  return survey;
}

}  // namespace deltatune
