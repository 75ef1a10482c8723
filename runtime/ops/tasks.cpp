#include "runtime/ops/tasks.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "runtime/ops/operands.hpp"

namespace deltatune {
namespace {

struct StackedMatrix {
  WeightType type;
  int rows;
};

Projection whole_projection(const ModelShape& shape, Operation operation) {
  switch (operation) {
    case Operation::deltanet_in:
      return {shape.hidden, delta_heads(shape).projected_width()};
    case Operation::deltanet_out:
      return {delta_heads(shape).out_width(), shape.hidden, Epilogue::add_to_residual};
    case Operation::attention_in:
      return {shape.hidden, attention_heads(shape).projected_width()};
    case Operation::attention_out:
      return {attention_heads(shape).out_width(), shape.hidden, Epilogue::add_to_residual};
    case Operation::mlp_up:
      return {shape.hidden, shape.mlp, Epilogue::swiglu};
    case Operation::mlp_down:
      return {shape.mlp, shape.hidden, Epilogue::add_to_residual};
    case Operation::mtp_in:
      return {2 * shape.hidden, shape.hidden, Epilogue::add_to_residual};
    case Operation::head:
      return {shape.hidden, shape.vocabulary, Epilogue::logits};
    default:
      throw std::logic_error(std::string(name_of(operation)) + " is not a projection");
  }
}

std::vector<StackedMatrix> stack_of(const ModelShape& shape, Operation operation, int layer) {
  if (operation == Operation::head) return {{shape.types.head, shape.vocabulary}};
  if (operation == Operation::mtp_in) return {{shape.mtp.value().in, shape.hidden}};
  const LayerTypes types = shape.types_of(layer).value_or(LayerTypes{});
  const int kv_rows = shape.kv_heads * shape.attention_dim;
  switch (operation) {
    case Operation::deltanet_in:
      return {{types.in[0], shape.conv_channels()},
              {types.in[1], shape.value_heads * shape.value_dim},
              {types.in[2], shape.value_heads},
              {types.in[3], shape.value_heads}};
    case Operation::attention_in:
      return {{types.in[0], 2 * shape.query_heads * shape.attention_dim},
              {types.in[1], kv_rows},
              {types.in[2], kv_rows}};
    case Operation::mlp_up:
      return {{types.gate, shape.mlp}, {types.up, shape.mlp}};
    default:
      return {{operation == Operation::mlp_down ? types.down : types.out, shape.hidden}};
  }
}

std::optional<WeightType> if_quantised(WeightType type) {
  return is_quantised(type) ? std::optional(type) : std::nullopt;
}

}  // namespace

Projection projection_of(const ModelShape& shape, const Task& task) {
  Projection projection = task.part.outputs > 0 ? Projection{shape.hidden, task.part.outputs}
                                                : whole_projection(shape, task.operation);
  projection.storage = storage_for(task.part.type, projection.weight_rows(), projection.inputs);
  return projection;
}

Storage storage_for(std::optional<WeightType> type, int rows, int columns) {
  if (!type) return {};
  const bool in_slabs = slab_format(*type).stored_bits > 0 && rows % kernels::slab_rows == 0 &&
                        columns % kernels::slab_columns == 0;
  return {in_slabs ? Storage::slabs : Storage::blocks, static_cast<int>(*type)};
}

Storage embedding_storage(const ModelShape& shape) {
  return storage_for(if_quantised(shape.types.embedding), shape.vocabulary, shape.hidden);
}

std::vector<PartOfStack> parts_of(const ModelShape& shape, Operation operation, int layer) {
  const std::vector<StackedMatrix> stack = stack_of(shape, operation, layer);
  const bool any_quantised = std::ranges::any_of(stack, kernels::is_quantised, &StackedMatrix::type);
  std::vector<PartOfStack> parts;
  int first_output = 0;
  for (int index = 0; index < std::ssize(stack); ++index) {
    const auto [stored, rows] = stack[index];
    // The 16-bit GEMMs write whole vectors, so a part with an odd number of rows keeps the file's type.
    const auto type = any_quantised && rows % kernels::vector_size != 0 ? stored : if_quantised(stored);
    if (parts.empty() || parts.back().part.type != type) parts.push_back({{type}, index, 0, first_output});
    parts.back().part.outputs += rows;
    ++parts.back().matrices;
    first_output += rows;
  }
  if (parts.size() == 1) parts[0].part.outputs = 0;
  return parts;
}

std::vector<Task> tasks_of_layer(const ModelShape& shape, int layer) {
  const bool is_mtp_block = layer == std::ssize(shape.layers);
  const LayerKind kind = is_mtp_block ? LayerKind::attention : shape.layers.at(layer);
  std::vector<Task> tasks;
  for (const OperationRecord& record : all_operations) {
    if (record.place == OperationRecord::Place::mtp_block ? !is_mtp_block : !runs_in(kind, record.operation))
      continue;
    if (!is_projection(record.operation)) {
      tasks.push_back({record.operation});
      continue;
    }
    for (const PartOfStack& each : parts_of(shape, record.operation, layer))
      tasks.push_back({record.operation, each.part});
  }
  return tasks;
}

std::map<Task, int> tasks_of(const ModelShape& shape) {
  std::map<Task, int> runs{{{Operation::prefill}, 1},
                           {{Operation::step}, 1},
                           {{Operation::head, {if_quantised(shape.types.head)}}, 1}};
  for (int layer = 0; layer < std::ssize(shape.layers); ++layer) {
    for (const Task& task : tasks_of_layer(shape, layer)) ++runs[task];
  }
  return runs;
}

bool has_only_halves(const ModelShape& shape) {
  return std::ranges::none_of(shape.types.layers, [](const LayerTypes& layer) {
    return std::ranges::any_of(layer.in, kernels::is_quantised) ||
           std::ranges::any_of(std::array{layer.out, layer.gate, layer.up, layer.down},
                               kernels::is_quantised);
  });
}

std::vector<int> typical_layers(const ModelShape& shape) {
  const int last = static_cast<int>(shape.layers.size()) - 1;
  std::vector<int> layers;
  std::set<Task> seen;
  for (int layer = 0; layer < last; ++layer) {
    const std::size_t before = seen.size();
    for (const Task& task : tasks_of_layer(shape, layer)) seen.insert(task);
    if (seen.size() > before) layers.push_back(layer);
  }
  layers.push_back(last);
  return layers;
}

ModelShape with_layers(const ModelShape& shape, const std::vector<int>& layers) {
  ModelShape shorter = shape;
  shorter.layers.clear();
  shorter.types.layers.clear();
  for (const int layer : layers) {
    shorter.layers.push_back(shape.layers.at(layer));
    if (!shape.types.layers.empty()) shorter.types.layers.push_back(shape.types.layers.at(layer));
  }
  return shorter;
}

}  // namespace deltatune
