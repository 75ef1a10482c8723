#include "tuner/model/layer_graph.hpp"

#include <algorithm>
#include <stdexcept>

#include "runtime/engine/pass.hpp"
#include "runtime/ops/dry_run.hpp"
#include "runtime/ops/moe/expert_layout.hpp"
#include "tuner/workloads/synthetic_sequences.hpp"

namespace deltatune {
namespace {

/// Twice the largest L2.
constexpr std::size_t bytes_to_evict_l2 = std::size_t{256} << 20;

/// The bytes that a layer's GEMMs read and write.
std::size_t traffic_of(const ModelShape& shape, int layer, int rows) {
  std::size_t bytes = 0;
  for (const Task& task : tasks_of_layer(shape, layer)) {
    if (task.operation == Operation::experts)
      bytes += static_cast<std::size_t>(expected_experts(shape, rows)) * ExpertLayout(shape, task.part).bytes;
    if (!is_projection(task.operation)) continue;
    const Projection projection = projection_of(shape, task);
    bytes += projection.weight_bytes() + sizeof(Half) * rows * (projection.inputs + projection.outputs);
  }
  return bytes;
}

/// A single layer would keep its weights in L2, so the benchmark runs enough similar layers to evict them.
std::vector<int> layers_for(const ModelShape& shape, const Key& key) {
  const int depth = static_cast<int>(shape.layers.size());
  if (key.operation == Operation::head) return {depth - 1};
  const Task task = at_precision({}, shape, key).task();
  std::vector<int> layers;
  std::size_t bytes = 0;
  for (int layer = 0; layer < depth && bytes < bytes_to_evict_l2; ++layer) {
    if (std::ranges::count(tasks_of_layer(shape, layer), task) == 0) continue;
    layers.push_back(layer);
    bytes += traffic_of(shape, layer, rows_of(key));
  }
  return layers;
}

/// The pass that uses a key, with a typical context length.
PassSize typical_pass_of(const Key& key) {
  const bool is_for_steps = !is_mixer(key.operation) && is_batch_bucket(key.tokens);
  PassSize size = is_for_steps ? PassSize{.tokens = 1, .sequences = key.tokens} : pass_of(key);
  size.context = typical_context(size.tokens, size.context);
  return size;
}

PassOutputs outputs_for(const Key& key) {
  return {.logits = key.operation == Operation::head, .residual = true};
}

DryRun dry_run_layers(const Plan& plan, const ModelWeights& weights, const Key& key) {
  const PassSize size = typical_pass_of(key);
  const kernels::SequenceInfo info{.tokens = size.tokens, .position = size.context};
  const std::vector infos(size.sequences, info);
  const BatchShape batch_shape = BatchShape::of(infos, outputs_for(key));
  const HostHeader header(batch_shape, infos);
  DryRun dry_run;
  enqueue_pass({dry_run, plan}, {weights, 0, nullptr, dry_run.scratch()}, batch_shape, header.get(),
               header.get());
  return dry_run;
}

class LayerGraph : public ModelExperiment {
 public:
  LayerGraph(Device& device, const DeviceWeights& all, const Plan& defaults, const Key& key,
             const std::vector<int>& layers)
      : device_(device),
        defaults_(defaults),
        key_(key),
        weights_(with_layers(all, layers)),
        sequences_(start_sequences(with_layers(defaults.shape(), layers))),
        batch_shape_(BatchShape::of(sequences_.infos(), outputs_for(key))),
        on_host_(batch_shape_, sequences_.infos()),
        header_memory_(device.allocate(PassHeader::bytes_for(batch_shape_))),
        on_device_(upload_header()) {
    reserve_scratch(dry_run_layers(defaults, weights_.weights, key).scratch_bytes);
  }

  Outcome check_choices(const TunedChoices& /*trial_config*/) override {
    throw std::logic_error("a layer graph checks nothing");
  }

  Stopwatch time_choices(const TunedChoices& trial_config) override {
    const Plan plan = defaults_.with(trial_config);
    const DryRun dry_run = dry_run_layers(plan, weights_.weights, key_);
    device_.load(dry_run.kernel_list());
    reserve_scratch(dry_run.scratch_bytes);
    Replay work = [this, plan, scratch = scratch_] {
      std::size_t used = 0;
      enqueue_pass({device_, plan},
                   {weights_.weights, plan.shape().vocabulary, nullptr, {scratch->get(), used}}, batch_shape_,
                   on_device_, on_host_.get());
    };
    if (is_capturable({device_, plan}, batch_shape_)) work = device_.record(work);
    return [this, work, scratch = scratch_] { return device_.time(work); };
  }

  /// The operation is a small part of the graph, so a small gap is a clear one.
  [[nodiscard]] RaceLimits race_limits() const override { return {std::chrono::milliseconds(60), 0.005}; }

 private:
  [[nodiscard]] SyntheticSequences start_sequences(const ModelShape& shape) const {
    const PassSize size = typical_pass_of(key_);
    const CacheLayout layout = device_layout(shape, defaults_.target(), defaults_.precision().kv_bits);
    SyntheticSequences sequences(device_, layout, size.sequences, size.context, size.tokens, size.tokens);
    if (size.context > 0 && shape.count(LayerKind::attention) > 0) sequences.fill_caches();
    return sequences;
  }

  PassHeader upload_header() {
    std::ranges::copy(random_ids(batch_shape_.rows, defaults_.shape().vocabulary), on_host_.get().ids);
    return on_host_.upload(batch_shape_, device_, header_memory_.get());
  }

  /// Allocates extra, so that configs share one buffer: memory placement moves a time as much as the config
  /// does.
  void reserve_scratch(std::size_t bytes) {
    constexpr std::size_t spare = std::size_t{64} << 20;
    if (bytes <= scratch_bytes_) return;
    scratch_ = std::make_shared<Buffer>(device_.allocate(bytes + spare));
    scratch_bytes_ = bytes + spare;
  }

  Device& device_;
  const Plan& defaults_;
  Key key_;
  DeviceWeights weights_;
  SyntheticSequences sequences_;
  BatchShape batch_shape_;
  HostHeader on_host_;
  Buffer header_memory_;
  PassHeader on_device_;
  std::shared_ptr<Buffer> scratch_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ModelExperiment> set_up_layer_graph(Device& device, const DeviceWeights& weights,
                                                    const Plan& defaults, const Key& key) {
  return std::make_unique<LayerGraph>(device, weights, defaults, key, layers_for(defaults.shape(), key));
}

std::vector<KernelSpec> kernels_of_layer_graph(const Plan& plan, const Key& key) {
  const ModelShape excerpt = with_layers(plan.shape(), layers_for(plan.shape(), key));
  ModelWeights weights = stand_in_weights(excerpt).weights;
  weights.is_excerpt = true;
  return dry_run_layers(plan, weights, key).kernel_list();
}

}  // namespace deltatune
