#include "runtime/reference/feed_forward.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace deltatune::reference {
namespace {

Rows swiglu_mlp(const Rows& input, const Tensor& gate, const Tensor& up, const Tensor& down) {
  const Rows gates = project(input, gate);
  Rows activated = project(input, up);
  for (std::size_t i = 0; i < activated.values.size(); ++i) activated.values[i] *= silu(gates.values[i]);
  return project(activated, down);
}

struct RoutedToken {
  std::size_t token;
  float weight;
};

/// Each expert's tokens. A token takes its largest logits, ties by index, weighted by their softmax.
std::vector<std::vector<RoutedToken>> route(Rows logits, std::size_t top_k) {
  // A NaN would break the sort. It still reaches the result, through the token's row.
  std::ranges::replace_if(
      logits.values, [](float logit) { return std::isnan(logit); }, std::numeric_limits<float>::lowest());
  std::vector<std::vector<RoutedToken>> by_expert(logits.width);
  std::vector<std::size_t> order(logits.width);
  for (std::size_t t = 0; t < logits.count; ++t) {
    const ConstVector own = logits[t];
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t expert) { return own[expert]; });
    const auto picked = std::span(order).first(top_k);
    const auto share = [&](std::size_t expert) { return std::exp(own[expert] - own[picked.front()]); };
    float total = 0;
    for (const std::size_t expert : picked) total += share(expert);
    for (const std::size_t expert : picked) by_expert[expert].push_back({t, share(expert) / total});
  }
  return by_expert;
}

void add_routed_experts(const ExpertTensors& experts, std::size_t top_k, const Rows& input, Rows& output) {
  const auto by_expert = route(project(input, experts.router), top_k);
  const std::size_t count = by_expert.size();
  for (std::size_t expert = 0; expert < count; ++expert) {
    const std::vector<RoutedToken>& tokens = by_expert[expert];
    if (tokens.empty()) continue;
    Rows own(tokens.size(), input.width);
    for (std::size_t i = 0; i < tokens.size(); ++i) std::ranges::copy(input[tokens[i].token], own[i].begin());
    own = swiglu_mlp(own, experts.gate.section(expert, count), experts.up.section(expert, count),
                     experts.down.section(expert, count));
    for (std::size_t i = 0; i < tokens.size(); ++i)
      blend(output[tokens[i].token], 1, tokens[i].weight, own[i]);
  }
}

}  // namespace

Rows feed_forward(const LayerTensors& layer, const Rows& input) {
  Rows output = swiglu_mlp(input, layer.gate, layer.up, layer.down);
  if (!layer.experts) return output;
  const Rows gates = project(input, layer.experts->shared_gate);
  for (std::size_t t = 0; t < output.count; ++t) {
    for (float& value : output[t]) value *= sigmoid(gates[t][0]);
  }
  add_routed_experts(*layer.experts, layer.experts->per_token, input, output);
  return output;
}

}  // namespace deltatune::reference
