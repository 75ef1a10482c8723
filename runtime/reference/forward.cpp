#include "runtime/reference/forward.hpp"

#include <algorithm>

#include "runtime/reference/feed_forward.hpp"
#include "runtime/reference/mixers.hpp"

namespace deltatune::reference {
namespace {

Rows normalised(Rows rows, const Tensor& weight, const ModelShape& shape) {
  const std::vector<float> scales = norm_scales(weight);
  for (std::size_t t = 0; t < rows.count; ++t) rms_norm(rows[t], scales, shape.norm_epsilon);
  return rows;
}

Rows embeddings(const Checkpoint& model, Ids ids) {
  Rows rows(ids.size(), model.shape.hidden);
  for (std::size_t t = 0; t < ids.size(); ++t)
    decode(model.embedding.type, model.embedding.row(ids[t]), rows[t]);
  return rows;
}

DeltaNetState deltanet_state(const ModelShape& shape, const Caches& caches, std::size_t layer) {
  const std::size_t layers = shape.count(LayerKind::deltanet);
  const std::size_t recurrent = caches.layout.recurrent / layers, taps = caches.layout.convolution / layers;
  return {{caches.state.recurrent + layer * recurrent, recurrent},
          {caches.state.convolution + layer * taps, taps}};
}

/// `index` counts the layers of its kind.
void add_layer(const ModelShape& shape, const LayerTensors& layer, std::size_t index, const Caches& caches,
               Rows& residual, float* log) {
  const auto add = [&](const Rows& rows) { blend(residual.values, 1, 1, rows.values); };
  const Rows input = normalised(residual, layer.mixer_norm, shape);
  if (const auto* weights = std::get_if<DeltaNetTensors>(&layer.mixer)) {
    if (log != nullptr) std::ranges::copy(input.values, log + index * Round::most_rows * shape.hidden);
    add(deltanet(shape, *weights, input, deltanet_state(shape, caches, index)));
  } else {
    add(attention(shape, std::get<AttentionTensors>(layer.mixer), input,
                  {caches.layout, caches.pages, index, caches.length}));
  }
  add(feed_forward(layer, normalised(residual, layer.mlp_norm, shape)));
}

}  // namespace

Rows hidden_states(const Checkpoint& model, const Caches& caches, Ids ids, float* log) {
  Rows residual = embeddings(model, ids);
  std::array<std::size_t, 2> of_kind{};
  for (const LayerTensors& layer : model.layers)
    add_layer(model.shape, layer, of_kind.at(layer.mixer.index())++, caches, residual, log);
  return normalised(std::move(residual), model.final_norm, model.shape);
}

void replay_log(const Checkpoint& model, const Caches& caches, const float* log, std::size_t rows) {
  Rows input(rows, model.shape.hidden);
  std::size_t index = 0;
  for (const LayerTensors& layer : model.layers) {
    const auto* weights = std::get_if<DeltaNetTensors>(&layer.mixer);
    if (weights == nullptr) continue;
    std::copy_n(log + index * Round::most_rows * input.width, input.values.size(), input.values.begin());
    deltanet(model.shape, *weights, input, deltanet_state(model.shape, caches, index++));
  }
}

Rows mtp_states(const Checkpoint& model, const Caches& caches, Ids ids, const Rows& before) {
  const ModelShape& shape = model.shape;
  const MtpBlock& block = model.mtp.value();
  const Rows tokens = normalised(embeddings(model, ids), block.embedding_norm, shape);
  const Rows states = normalised(before, block.hidden_norm, shape);
  Rows joined(ids.size(), 2 * tokens.width);
  for (std::size_t t = 0; t < joined.count; ++t)
    std::ranges::copy(states[t], std::ranges::copy(tokens[t], joined[t].begin()).out);
  Rows residual = project(joined, block.in);
  add_layer(shape, block.layer, shape.count(LayerKind::attention), caches, residual, nullptr);
  return normalised(std::move(residual), block.norm, shape);
}

}  // namespace deltatune::reference
