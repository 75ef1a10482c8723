#include "tuner/bench/work.hpp"

#include "runtime/ops/moe/expert_layout.hpp"
#include "runtime/ops/operands.hpp"

namespace deltatune {
namespace {

Work work_of_product(double rows, const Projection& projection) {
  const double weights = static_cast<double>(projection.weight_rows()) * projection.inputs;
  return {2 * rows * weights, static_cast<double>(projection.weight_bytes()) +
                                  sizeof(Half) * rows * (projection.inputs + projection.outputs)};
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
    const kernels::AttentionHeads heads{shape.query_heads, shape.kv_heads, size.part.kv_bits};
    const double halves =
        3 * tokens * heads.out_width() + 2 * (size.context + tokens) * heads.kv * heads.cache_stride();
    return {4 * pairs * heads.out_width(), sizeof(Half) * halves};
  }
  if (size.operation == Operation::router) {
    const double weights = (shape.experts + 1.0) * shape.hidden;
    return {2 * tokens * weights, sizeof(float) * weights + sizeof(Half) * tokens * shape.hidden};
  }
  if (size.operation == Operation::experts) {
    const kernels::Routing routing = routing_of(shape, is_shared_expert_alike(shape, 0));
    const double experts = expected_experts(shape, size.tokens) + routing.with_shared;
    return {6 * tokens * routing.picks() * shape.hidden * shape.expert_width,
            experts * static_cast<double>(ExpertLayout(shape, size.part).bytes) +
                2 * sizeof(Half) * tokens * shape.hidden};
  }
  return work_of_product(tokens, projection_of(shape, size.task()));
}

std::map<Task, int> tasks_over_all_tokens(const ModelShape& shape, int tokens) {
  std::map<Task, int> runs = tasks_of(shape);
  if (shape.layers.back() == LayerKind::attention && tokens > 1) {
    for (const Task& task : tasks_of_layer(shape, static_cast<int>(shape.layers.size()) - 1)) --runs.at(task);
  }
  std::erase_if(runs, [&](const auto& entry) {
    const Operation operation = entry.first.operation;
    return entry.second == 0 || is_schedule(operation) || (operation == Operation::head && tokens > 1);
  });
  return runs;
}

Work work_of_pass(const ModelShape& shape, int tokens, int context, Precision precision) {
  Work total;
  const auto add = [&](const Work& work, int runs) {
    total.operations += runs * work.operations;
    total.bytes += runs * work.bytes;
  };
  if (shape.layers.back() == LayerKind::attention && tokens > 1)
    add(work_of_product(tokens, {shape.hidden, 2 * shape.kv_heads * shape.attention_dim}), 1);
  std::map<Task, int> over_all = tasks_over_all_tokens(shape, tokens);
  for (const auto& [task, runs] : tasks_of(shape)) {
    if (is_schedule(task.operation)) continue;
    add(work_of(shape, at_precision(precision, shape, Key::of(task, tokens, context))), over_all[task]);
    add(work_of(shape, at_precision(precision, shape, Key::of(task, 1, context + tokens - 1))),
        runs - over_all[task]);
  }
  return total;
}

Work work_of_batch(const ModelShape& shape, int sequences, int context, Precision precision) {
  Work total;
  for (const auto& [task, runs] : tasks_of(shape)) {
    if (is_schedule(task.operation)) continue;
    const bool shares_weights = !is_mixer(task.operation);
    const Work work = work_of(
        shape, at_precision(precision, shape, Key::of(task, shares_weights ? sequences : 1, context)));
    const int times = shares_weights ? runs : runs * sequences;
    total = {total.operations + times * work.operations, total.bytes + times * work.bytes};
  }
  return total;
}

}  // namespace deltatune
