#include "tuner/bench/work.hpp"

#include "runtime/ops/operands.hpp"

namespace deltatune {
namespace {

Work work_of_product(double rows, const Projection& projection) {
  const double weights = static_cast<double>(projection.weight_rows()) * projection.inputs;
  return {2 * rows * weights, sizeof(Half) * (weights + rows * (projection.inputs + projection.outputs))};
}

}  // namespace

Work work_of(const ModelShape& shape, const Key& size) {
  const double tokens = size.tokens;
  if (size.operation == Operation::deltanet) {
    // The recurrence reads the state twice and adds to it once for each token.
    const double state = static_cast<double>(shape.value_heads) * shape.key_dim * shape.value_dim;
    const kernels::DeltaHeads heads = delta_heads(shape);
    return {6 * tokens * state,
            sizeof(Half) * tokens * (heads.channels() + heads.out_width()) + 2 * sizeof(float) * state};
  }
  if (size.operation == Operation::attention) {
    const double pairs = tokens * (size.context + (tokens + 1) / 2);
    const double rows = 3 * tokens * shape.query_heads + 2 * (size.context + tokens) * shape.kv_heads;
    return {4 * pairs * shape.query_heads * shape.attention_dim, sizeof(Half) * rows * shape.attention_dim};
  }
  return work_of_product(tokens, projection_of(shape, size.operation));
}

Work work_of_pass(const ModelShape& shape, int tokens, int context) {
  Work total = work_of_product(1, {shape.hidden, shape.vocabulary});
  const auto add = [&](const Work& work, int runs) {
    total.operations += runs * work.operations;
    total.bytes += runs * work.bytes;
  };
  const bool last_is_shortened = shape.layers.back() == LayerKind::attention && tokens > 1;
  if (last_is_shortened)
    add(work_of_product(tokens, {shape.hidden, 2 * shape.kv_heads * shape.attention_dim}), 1);
  for (const Operation operation : all_operations) {
    if (is_schedule(operation)) continue;
    const int shortened = last_is_shortened && operation >= Operation::attention_in ? 1 : 0;
    add(work_of(shape, {operation, tokens, context}), runs_per_pass(shape, operation) - shortened);
    add(work_of(shape, {operation, 1, context + tokens - 1}), shortened);
  }
  return total;
}

}  // namespace deltatune
