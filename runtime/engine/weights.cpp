#include "runtime/engine/weights.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "kernels/quant/launch.hpp"
#include "runtime/engine/engine.hpp"
#include "runtime/engine/expert_weights.hpp"
#include "runtime/engine/matrix.hpp"
#include "runtime/engine/memory_budget.hpp"
#include "runtime/model/layout.hpp"
#include "runtime/ops/moe/moe.hpp"
#include "runtime/ops/scratch.hpp"

namespace deltatune {
namespace {

void number_by_kind(ModelWeights& weights) {
  std::map<LayerKind, int> counts;
  for (LayerWeights& layer : weights.layers) layer.index = counts[layer.kind]++;
  if (weights.mtp) weights.mtp->layer.index = counts[LayerKind::attention];
}

MatrixStack embedding_of(const Checkpoint& checkpoint) {
  return {{&checkpoint.embedding}, embedding_storage(checkpoint.shape), checkpoint.embedding.rows};
}

/// The card gives the matrix its layout, so this comes before the card is full.
Buffer place_on_host(Device& device, const MatrixStack& stack) {
  const Buffer on_card = device.allocate(stack.bytes());
  MatrixUploader uploader(device);
  uploader.upload(stack, on_card.get());
  Buffer mapped = device.allocate_mapped(stack.bytes());
  device.download(mapped.get(), on_card.get(), stack.bytes());
  return mapped;
}

std::size_t bytes_of_least_cache(const ModelShape& shape, Placement placement) {
  if (!placement.experts_on_host) return 0;
  const ExpertSizes sizes(shape);
  return sizes.directory_bytes() + sizes.fewest_slots * sizes.slot_bytes;
}

/// Walks through a checkpoint, gives each weight its address and uploads it. Without a device it only counts
/// bytes.
class WeightPlacer {
 public:
  WeightPlacer(const Checkpoint& checkpoint, Placement placement, DeviceWeights& result, Device* device)
      : checkpoint_(checkpoint),
        shape_(checkpoint.shape),
        placement_(placement),
        result_(result),
        space_(device != nullptr ? Scratch(result.memory.get(), result.bytes)
                                 : Scratch::unbacked(result.bytes)),
        device_(device) {
    if (device != nullptr) uploader_.emplace(*device);
  }

  ModelWeights place_model() {
    ModelWeights weights{
        .embedding = placement_.embedding_on_host ? nullptr : place(embedding_of(checkpoint_)),
        .final_norm = norm(checkpoint_.final_norm)};
    weights.head = shape_.tied_head
                       ? PartWeights{parts_of(shape_, Operation::head, 0).at(0).part, 0, weights.embedding}
                       : project(Operation::head, {&checkpoint_.head}).at(0);
    turns_ = place<double>(shape_.rotary_dim / 2, [&] { return turns_per_position(shape_); });
    for (const LayerTensors& tensors : checkpoint_.layers) {
      weights.layers.push_back(place_layer(tensors));
      ++layer_;
    }
    if (const auto& block = checkpoint_.mtp) {
      weights.mtp = {norm(block->embedding_norm), norm(block->hidden_norm),
                     project(Operation::mtp_in, {&block->in}), place_layer(block->layer), norm(block->norm)};
    }
    number_by_kind(weights);
    if (device_ != nullptr) device_->synchronize();
    return weights;
  }

 private:
  LayerWeights place_layer(const LayerTensors& tensors) {
    LayerWeights layer = std::visit([&](const auto& mixer) { return place_mixer(mixer); }, tensors.mixer);
    layer.mixer_norm = norm(tensors.mixer_norm);
    layer.mlp_norm = norm(tensors.mlp_norm);
    if (tensors.experts) layer.routed = place_experts(tensors);
    if (is_shared_expert_alike(shape_, layer_)) return layer;
    layer.gate_and_up = project(Operation::mlp_up, {&tensors.gate, &tensors.up});
    layer.down = project(Operation::mlp_down, {&tensors.down});
    return layer;
  }

  RoutedWeights place_experts(const LayerTensors& tensors) {
    const kernels::Routing routing = routing_of(shape_, is_shared_expert_alike(shape_, layer_));
    RoutedWeights routed{.router = place<float>(std::size_t{1} * routing.logits() * shape_.hidden,
                                                [&] { return router_weights(shape_, tensors); }),
                         .part = expert_part(shape_, layer_),
                         .experts = {.with_shared = routing.with_shared != 0}};
    const ExpertLayout layout(shape_, routed.part);
    const int count = routing.groups();
    if (!placement_.experts_on_host) {
      auto* slots = space_.take<std::byte>(count * layout.bytes);
      if (uploader_) upload_experts(*uploader_, layout, tensors, count, slots);
      routed.experts.data = slots;
      return routed;
    }
    result_.host_bytes += count * layout.bytes;
    if (!uploader_) return routed;
    routed.experts.data =
        result_.host_memory.emplace_back(pin_experts(*device_, *uploader_, layout, tensors, count)).get();
    routed.experts.cache = &result_.expert_cache->view();
    routed.experts.first_entry = layer_ * result_.expert_cache->sizes().per_layer;
    return routed;
  }

  LayerWeights place_mixer(const DeltaNetTensors& mixer) {
    const auto as_is = [](float value) { return value; };
    return {.kind = LayerKind::deltanet,
            .in = project(Operation::deltanet_in, {&mixer.qkv, &mixer.z, &mixer.beta, &mixer.alpha}),
            .deltanet = {.conv = taps_first(mixer.conv),
                         .decay_rate = floats(
                             mixer.a_log,
                             [](float a_log) { return -std::exp(a_log) * std::numbers::log2e_v<float>; }),
                         .dt_bias = floats(mixer.dt_bias, as_is),
                         .norm = floats(mixer.norm, as_is),
                         .epsilon = shape_.norm_epsilon,
                         .interleaved_out = shape_.interleaved_heads},
            .out = project(Operation::deltanet_out, {&mixer.out})};
  }

  LayerWeights place_mixer(const AttentionTensors& mixer) {
    return {
        .kind = LayerKind::attention,
        .in = project(Operation::attention_in, {&mixer.query, &mixer.key, &mixer.value}),
        .attention = {norm(mixer.query_norm).scale, norm(mixer.key_norm).scale, turns_, shape_.norm_epsilon},
        .out = project(Operation::attention_out, {&mixer.out})};
  }

  template <class T, class Values>
  const T* place(std::size_t count, Values values) {
    T* address = space_.take<T>(count);
    if (device_ != nullptr) device_->upload(address, values().data(), count * sizeof(T));
    return address;
  }

  const float* floats(const Tensor& tensor, float (*convert)(float)) {
    return place<float>(tensor.size(), [&] {
      std::vector<float> values = tensor.values();
      std::transform(values.begin(), values.end(), values.begin(), convert);
      return values;
    });
  }

  kernels::Norm norm(const Tensor& weight) {
    return {floats(weight, [](float value) { return 1 + value; }), shape_.norm_epsilon};
  }

  const Half* taps_first(const Tensor& conv) {
    return place<Half>(conv.size(), [&] {
      std::vector<Half> by_channel(conv.size());
      for (std::size_t row = 0; row < conv.rows; ++row)
        uploader_->convert(conv, row, &by_channel[row * conv.columns]);
      std::vector<Half> by_tap(conv.size());
      for (std::size_t i = 0; i < conv.size(); ++i)
        by_tap[i % conv.columns * conv.rows + i / conv.columns] = by_channel[i];
      return by_tap;
    });
  }

  ProjectionWeights project(Operation operation, const std::vector<const Tensor*>& matrices) {
    ProjectionWeights weights;
    for (const PartOfStack& each : parts_of(shape_, operation, layer_)) {
      const Projection projection = projection_of(shape_, {operation, each.part});
      const auto own = std::span(matrices).subspan(each.first_matrix, each.matrices);
      const MatrixStack stack{{own.begin(), own.end()},
                              projection.storage,
                              static_cast<std::size_t>(projection.weight_rows()),
                              projection.epilogue == Epilogue::swiglu};
      weights.push_back({each.part, each.first_output, place(stack)});
    }
    return weights;
  }

  const std::byte* place(const MatrixStack& stack) {
    auto* address = space_.take<std::byte>(stack.bytes());
    if (uploader_) uploader_->upload(stack, address);
    return address;
  }

  const Checkpoint& checkpoint_;
  const ModelShape& shape_;
  Placement placement_;
  DeviceWeights& result_;
  Scratch space_;
  Device* device_;
  std::optional<MatrixUploader> uploader_;
  int layer_ = 0;
  const double* turns_ = nullptr;
};

}  // namespace

std::shared_ptr<const DeviceWeights> upload_weights(Device& device, const Checkpoint& checkpoint) {
  require_kernels_for(checkpoint.shape);
  return upload_weights(device, checkpoint, placement_for(checkpoint.shape, device.free_memory()));
}

std::shared_ptr<const DeviceWeights> upload_weights(Device& device, const Checkpoint& checkpoint,
                                                    Placement placement) {
  const ModelShape& shape = checkpoint.shape;
  const DeviceWeights sizes = stand_in_weights(shape, placement);
  auto result = std::make_shared<DeviceWeights>();
  if (placement.embedding_on_host)
    result->host_memory.emplace_back(place_on_host(device, embedding_of(checkpoint)));
  if (placement.experts_on_host) result->expert_cache = std::make_shared<ExpertCache>(device, shape);
  result->memory = device.allocate(sizes.bytes - bytes_of_least_cache(shape, placement));
  result->weights = WeightPlacer(checkpoint, placement, *result, &device).place_model();
  if (placement.embedding_on_host) result->weights.embedding = result->host_memory.front().get();
  result->bytes = sizes.bytes;
  result->host_bytes = sizes.host_bytes;
  // An engine that may resize the cache does so. The tuner's may not, and it needs room for several.
  if (placement.experts_on_host) result->expert_cache->grow(device.free_memory() / 3 * 2);
  return result;
}

DeviceWeights stand_in_weights(const ModelShape& shape, Placement placement) {
  DeviceWeights result;
  const Checkpoint checkpoint = lay_out(shape, "");
  result.weights = WeightPlacer(checkpoint, placement, result, nullptr).place_model();
  result.bytes += bytes_of_least_cache(shape, placement);
  if (placement.embedding_on_host) result.host_bytes += embedding_of(checkpoint).bytes();
  return result;
}

DeviceWeights with_layers(const DeviceWeights& all, const std::vector<int>& layers) {
  DeviceWeights some = all;
  some.weights.is_excerpt = true;
  some.weights.layers.clear();
  for (const int layer : layers) some.weights.layers.push_back(all.weights.layers.at(layer));
  number_by_kind(some.weights);
  return some;
}

std::vector<KernelSpec> kernels_of_upload(const ModelShape& shape) {
  std::vector<KernelSpec> kernels;
  const auto add = [&](Storage storage) {
    if (storage.layout == Storage::slabs) kernels.push_back(spec_of(kernels::Repack{storage}));
  };
  add(embedding_storage(shape));
  std::map<Task, int> tasks = tasks_of(shape);
  if (shape.mtp) {
    for (const Task& task : tasks_of_layer(shape, static_cast<int>(shape.layers.size()))) ++tasks[task];
  }
  for (const auto& [task, runs] : tasks) {
    if (is_projection(task.operation)) add(projection_of(shape, task).storage);
    if (task.operation != Operation::experts) continue;
    for (const ExpertLayout::Matrix& matrix : ExpertLayout(shape, task.part).matrices)
      add(matrix.projection.storage);
    std::ranges::copy(kernels_of_expert_cache(shape), std::back_inserter(kernels));
  }
  return kernels;
}

std::vector<double> turns_per_position(const ModelShape& shape) {
  std::vector<double> turns(shape.rotary_dim / 2);
  for (std::size_t pair = 0; pair < turns.size(); ++pair) {
    turns[pair] = std::pow(shape.rope_theta, -2.0 * static_cast<double>(pair) / shape.rotary_dim) /
                  (2 * std::numbers::pi);
  }
  return turns;
}

}  // namespace deltatune
