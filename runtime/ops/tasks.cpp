#include "runtime/ops/tasks.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "kernels/fp8/launch.hpp"
#include "runtime/ops/moe/expert_layout.hpp"

namespace deltatune {
namespace {

ProjectionStack stack_of(const ModelShape& shape, Operation operation, const LayerTypes& types = {}) {
  if (!is_projection(operation))
    throw std::logic_error(std::string(name_of(operation)) + " is not a projection");
  return record_of(operation).stack(shape, types);
}

bool runs_in(const ModelShape& shape, int layer, OperationRecord::Place place) {
  using enum OperationRecord::Place;
  const bool is_mtp_block = layer == std::ssize(shape.layers);
  const bool attends = is_mtp_block || shape.layers.at(layer) == LayerKind::attention;
  // clang-format off
  switch (place) {
    case deltanet_layers: return !attends;
    case attention_layers: return attends;
    case dense_mlps: return !is_shared_expert_alike(shape, layer);
    case expert_layers: return shape.experts > 0;
    case mtp_block: return is_mtp_block;
    default: return false;
  }
  // clang-format on
}

}  // namespace

Projection projection_of(const ModelShape& shape, const Task& task) {
  Projection projection = task.part.outputs > 0 ? Projection{shape.hidden, task.part.outputs}
                                                : stack_of(shape, task.operation).whole;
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
  const auto stack = stack_of(shape, operation, shape.types_of(layer).value_or(LayerTypes{})).matrices;
  const bool any_quantised =
      std::ranges::any_of(stack, kernels::is_quantised, &ProjectionStack::Matrix::type);
  std::vector<PartOfStack> parts;
  int first_output = 0;
  for (int index = 0; index < std::ssize(stack); ++index) {
    const auto [stored, rows] = stack[index];
    // The 16-bit GEMMs write whole vectors, so a part with an odd number of rows keeps the file's type.
    const auto type = any_quantised && rows % kernels::vector_size != 0 ? stored : if_quantised(stored);
    // FP8 GEMMs take a part's tiles of rows for the tiles that share a scale.
    if (parts.empty() || parts.back().part.type != type ||
        (type == WeightType::fp8 && parts.back().part.outputs % kernels::fp8_tile_rows != 0))
      parts.push_back({{type}, index, 0, first_output});
    parts.back().part.outputs += rows;
    ++parts.back().matrices;
    first_output += rows;
  }
  if (parts.size() == 1) parts[0].part.outputs = 0;
  return parts;
}

std::vector<Task> tasks_of_layer(const ModelShape& shape, int layer) {
  std::vector<Task> tasks;
  for (const OperationRecord& record : all_operations) {
    if (!runs_in(shape, layer, record.place)) continue;
    if (!is_projection(record.operation)) {
      tasks.push_back(
          {record.operation, record.operation == Operation::experts ? expert_part(shape, layer) : Part()});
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
