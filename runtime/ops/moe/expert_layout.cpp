#include "runtime/ops/moe/expert_layout.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace deltatune {

ExpertLayout::ExpertLayout(const ModelShape& shape, const Part& part) {
  const auto align = [&] { bytes = (bytes + alignment - 1) / alignment * alignment; };
  const auto add = [&](Projection projection, std::optional<WeightType> type) {
    projection.storage = storage_for(type, projection.weight_rows(), projection.inputs);
    matrices.push_back({projection, bytes});
    bytes += projection.weight_bytes();
    align();
  };
  if (part.type == part.up_type) {
    add({shape.hidden, shape.expert_width, Epilogue::swiglu}, part.type);
  } else {
    for (const auto type : {part.type, part.up_type}) add({shape.hidden, shape.expert_width}, type);
  }
  add({shape.expert_width, shape.hidden, Epilogue::add_to_residual}, part.down_type);
  for (const auto& [projection, offset] : matrices) {
    if (projection.storage.layout == Storage::halves)
      alignment = std::lcm(alignment, projection.inputs * sizeof(kernels::Half));
  }
  align();
}

bool ExpertLayout::has(int layout) const {
  return std::ranges::any_of(matrices,
                             [&](const Matrix& each) { return each.projection.storage.layout == layout; });
}

Part expert_part(const ModelShape& shape, int layer) {
  const auto [gate, up, down] = shape.types_of(layer).value_or(LayerTypes{}).experts;
  return {.type = if_quantised(gate), .up_type = if_quantised(up), .down_type = if_quantised(down)};
}

bool is_shared_expert_alike(const ModelShape& shape, int layer) {
  const LayerTypes shared = shape.types_of(layer).value_or(LayerTypes{});
  const Part routed = expert_part(shape, layer);
  return shape.experts > 0 && shape.mlp == shape.expert_width && if_quantised(shared.gate) == routed.type &&
         if_quantised(shared.up) == routed.up_type && if_quantised(shared.down) == routed.down_type;
}

double expected_experts(const ModelShape& shape, int tokens) {
  return shape.experts * (1 - std::pow(1 - 1.0 * shape.experts_per_token / shape.experts, tokens));
}

}  // namespace deltatune
