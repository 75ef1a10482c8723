#include "runtime/engine/weights.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <initializer_list>
#include <numbers>

#include "runtime/engine/engine.hpp"
#include "runtime/model/layout.hpp"
#include "runtime/ops/scratch.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

/// Walks through a checkpoint and gives each weight its place. Without a device it does no more than that.
class WeightPlacer {
 public:
  WeightPlacer(const Checkpoint& checkpoint, Scratch space, Device* device)
      : checkpoint_(checkpoint), shape_(checkpoint.shape), space_(space), device_(device) {}

  ModelWeights place_model() {
    ModelWeights weights{.embedding = stack({&checkpoint_.embedding}),
                         .final_norm = norm(checkpoint_.final_norm)};
    weights.head = shape_.tied_head ? weights.embedding : stack({&checkpoint_.head});
    turns_ = place<double>(shape_.rotary_dim / 2, [&] { return turns_per_position(shape_); });
    for (const LayerTensors& tensors : checkpoint_.layers) {
      LayerWeights layer = std::visit([&](const auto& mixer) { return place_mixer(mixer); }, tensors.mixer);
      layer.index = static_cast<int>(
          std::count_if(weights.layers.begin(), weights.layers.end(),
                        [&](const LayerWeights& earlier) { return earlier.kind == layer.kind; }));
      layer.mixer_norm = norm(tensors.mixer_norm);
      layer.mlp_norm = norm(tensors.mlp_norm);
      layer.gate_and_up = stack({&tensors.gate, &tensors.up});
      layer.down = stack({&tensors.down});
      weights.layers.push_back(layer);
    }
    return weights;
  }

 private:
  LayerWeights place_mixer(const DeltaNetTensors& mixer) {
    const auto as_is = [](float value) { return value; };
    return {
        .kind = LayerKind::deltanet,
        .in = stack({&mixer.qkv, &mixer.z, &mixer.beta, &mixer.alpha}, delta_heads(shape_).projected_width()),
        .deltanet = {.conv = taps_first(mixer.conv),
                     .decay_rate =
                         floats(mixer.a_log,
                                [](float a_log) { return -std::exp(a_log) * std::numbers::log2e_v<float>; }),
                     .dt_bias = floats(mixer.dt_bias, as_is),
                     .norm = floats(mixer.norm, as_is),
                     .epsilon = shape_.norm_epsilon},
        .out = stack({&mixer.out})};
  }

  LayerWeights place_mixer(const AttentionTensors& mixer) {
    return {
        .kind = LayerKind::attention,
        .in = stack({&mixer.query, &mixer.key, &mixer.value}),
        .attention = {norm(mixer.query_norm).scale, norm(mixer.key_norm).scale, turns_, shape_.norm_epsilon},
        .out = stack({&mixer.out})};
  }

  template <class T, class Values>
  const T* place(std::size_t count, Values values) {
    T* address = space_.take<T>(count);
    if (device_ != nullptr) device_->upload(address, values().data(), count * sizeof(T));
    return address;
  }

  const float* floats(const Tensor& tensor, float (*convert)(float)) {
    return place<float>(tensor.size(), [&] {
      std::vector<float> values(tensor.size());
      tensor.read(0, values);
      std::transform(values.begin(), values.end(), values.begin(), convert);
      return values;
    });
  }

  kernels::Norm norm(const Tensor& weight) {
    return {floats(weight, [](float value) { return 1 + value; }), shape_.norm_epsilon};
  }

  const Half* taps_first(const Tensor& conv) {
    return place<Half>(conv.size(), [&] {
      const std::vector<Half> by_channel = converted(conv, 0, conv.size());
      std::vector<Half> by_tap(conv.size());
      for (std::size_t i = 0; i < conv.size(); ++i)
        by_tap[i % conv.columns * conv.rows + i / conv.columns] = by_channel[i];
      return by_tap;
    });
  }

  /// The matrices one below the other, and then zeros up to `least_rows`.
  const Half* stack(std::initializer_list<const Tensor*> matrices, std::size_t least_rows = 0) {
    std::size_t filled = 0;
    for (const Tensor* matrix : matrices) filled += matrix->size();
    const std::size_t size = std::max(filled, least_rows * (*matrices.begin())->columns);
    Half* const address = space_.take<Half>(size);
    if (device_ == nullptr) return address;

    Half* next = address;
    for (const Tensor* matrix : matrices) {
      send(*matrix, next);
      next += matrix->size();
    }
    if (size > filled) device_->fill(next, 0, (size - filled) * sizeof(Half));
    return address;
  }

  void send(const Tensor& matrix, Half* to) {
    if (matrix.type == weight_type_of(device_->info().target.half_type()) && matrix.row_order.empty())
      return device_->upload(to, matrix.data, matrix.size() * sizeof(Half));
    constexpr std::size_t piece = 1 << 24;
    for (std::size_t first = 0; first < matrix.size(); first += piece) {
      const std::vector<Half> values = converted(matrix, first, std::min(piece, matrix.size() - first));
      device_->upload(to + first, values.data(), values.size() * sizeof(Half));
    }
  }

  [[nodiscard]] std::vector<Half> converted(const Tensor& tensor, std::size_t first,
                                            std::size_t count) const {
    constexpr std::size_t piece = 1 << 16;
    constexpr float f16_limit = 65520;
    const Target& target = device_->info().target;
    std::vector<Half> result(count);
    parallel_for((count + piece - 1) / piece, [&](std::size_t index) {
      std::vector<float> values(std::min(piece, count - index * piece));
      tensor.read(first + index * piece, values);
      const auto too_large = std::find_if(values.begin(), values.end(),
                                          [](float value) { return std::abs(value) >= f16_limit; });
      if (target.half_type() == DataType::f16 && too_large != values.end()) {
        throw unavailable(
            "{} holds {}, which overflows the F16 that sm_{} computes in; use a card from sm_80 on, or "
            "--device cpu",
            tensor.name, *too_large, target.sm);
      }
      narrow(values, target.half_type(), &result[index * piece]);
    });
    return result;
  }

  const Checkpoint& checkpoint_;
  const ModelShape& shape_;
  Scratch space_;
  Device* device_;
  const double* turns_ = nullptr;
};

}  // namespace

std::shared_ptr<const DeviceWeights> upload_weights(Device& device, const Checkpoint& checkpoint) {
  require_kernels_for(checkpoint.shape);
  auto result = std::make_shared<DeviceWeights>();
  WeightPlacer(checkpoint, Scratch::unbacked(result->bytes), nullptr).place_model();
  result->memory = device.allocate(result->bytes);
  result->weights = WeightPlacer(checkpoint, {result->memory.get(), result->bytes}, &device).place_model();
  device.synchronize();
  return result;
}

ModelWeights stand_in_weights(const ModelShape& shape) {
  std::size_t ignored = 0;
  return WeightPlacer(lay_out(shape, ""), Scratch::unbacked(ignored), nullptr).place_model();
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
