#include "runtime/engine/expert_weights.hpp"

#include <utility>

#include "runtime/support/mapped_file.hpp"

namespace deltatune {
namespace {

OneExpert expert_of(const LayerTensors& layer, std::size_t number) {
  const ExpertTensors& routed = layer.experts.value();
  const std::size_t count = routed.router.rows;
  if (number == count) return {layer.gate, layer.up, layer.down};
  return {routed.gate.section(number, count), routed.up.section(number, count),
          routed.down.section(number, count)};
}

}  // namespace

std::vector<float> router_weights(const ModelShape& shape, const LayerTensors& layer) {
  const std::vector<float> norm = layer.mlp_norm.values();
  const ExpertTensors& experts = layer.experts.value();
  std::vector<float> weights(routing_of(shape).logits() * norm.size());
  experts.router.read(0, std::span(weights).first(experts.router.size()));
  experts.shared_gate.read(0, std::span(weights).subspan(experts.router.size(), norm.size()));
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= 1 + norm[i % norm.size()];
  return weights;
}

void upload_expert(MatrixUploader& uploader, const ExpertLayout& layout, const OneExpert& expert,
                   std::byte* slot) {
  const std::array in_order{&expert.gate, &expert.up, &expert.down};
  const auto* next = in_order.begin();
  for (const auto& [projection, offset] : layout.matrices) {
    const bool gated = projection.epilogue == Epilogue::swiglu;
    const auto* first = std::exchange(next, next + (gated ? 2 : 1));
    uploader.upload(
        {{first, next}, projection.storage, static_cast<std::size_t>(projection.weight_rows()), gated},
        slot + offset);
  }
}

void upload_experts(MatrixUploader& uploader, const ExpertLayout& layout, const LayerTensors& layer,
                    int count, std::byte* slots) {
  for (int number = 0; number < count; ++number)
    upload_expert(uploader, layout, expert_of(layer, number), slots + number * layout.bytes);
}

Buffer pin_experts(Device& device, MatrixUploader& uploader, const ExpertLayout& layout,
                   const LayerTensors& layer, int count) {
  Buffer pinned = device.allocate_mapped(count * layout.bytes);
  const Buffer slot = device.allocate(layout.bytes);
  for (int number = 0; number < count; ++number) {
    const OneExpert expert = expert_of(layer, number);
    upload_expert(uploader, layout, expert, slot.get());
    device.download(pinned.get() + number * layout.bytes, slot.get(), layout.bytes);
    if (!layer.experts.value().are_mapped) continue;
    for (const Tensor* matrix : {&expert.gate, &expert.up, &expert.down})
      release_mapped_pages({matrix->data, matrix->rows * matrix->row_bytes()});
  }
  return pinned;
}

}  // namespace deltatune
