#include "runtime/engine/expert_prefetch.hpp"

#include <algorithm>

#include "runtime/ops/moe/moe.hpp"

namespace deltatune {
namespace {

/// With fewer, skewed routing leaves too many experts unused, and there is little work to hide a copy behind.
constexpr int least_tokens_per_expert = 32;

/// The slots that a cache has beyond two whole layers.
int slots_beside_two_layers(const ModelShape& shape, const ExpertCacheView& cache) {
  return cache.directory.slots - 2 * routing_of(shape, true).groups();
}

bool pays_to_prefetch(const ModelShape& shape, std::span<const LayerWeights> layers, int rows) {
  if (layers.empty()) return false;
  const std::optional<RoutedWeights>& routed = layers.front().routed;
  return routed && routed->experts.cache != nullptr &&
         slots_beside_two_layers(shape, *routed->experts.cache) >= 0 &&
         rows * shape.experts_per_token >= least_tokens_per_expert * shape.experts;
}

}  // namespace

ExpertPrefetch::ExpertPrefetch(const Dispatcher& ops, std::span<const LayerWeights> layers, int rows)
    : ops_(ops), rows_(rows) {
  if (!pays_to_prefetch(ops.shape(), layers, rows)) return;
  layers_ = layers;
  admit(0);
  fetch(0);
}

/// The next layer gets its slots before the wait, so that the bus goes from one copy straight to the next.
bool ExpertPrefetch::advance() {
  if (next_ == layers_.size()) return false;
  const bool has_more = ++next_ < layers_.size();
  if (has_more) admit(next_);
  ops_.queue().join();
  if (has_more) fetch(next_);
  return true;
}

/// Every layer keeps the same number of experts for the next pass. If some layers stayed whole instead, the
/// bus would idle while they compute.
void ExpertPrefetch::admit(std::size_t layer) const {
  const ModelShape& shape = ops_.shape();
  const ExpertWeights& weights = routed(layer).experts;
  const ExpertCacheView& cache = *weights.cache;
  const int other_layers = std::max(static_cast<int>(layers_.size()) - 2, 1);
  ops_.queue().launch(kernels::AdmitExperts{shape.experts}, {},
                      {.directory = cache.directory,
                       .first_entry = weights.first_entry,
                       .end_expert = routing_of(shape, weights.with_shared).groups(),
                       .streams = true,
                       .misses = cache.misses.at(layer % 2),
                       .kept_experts = slots_beside_two_layers(shape, cache) / other_layers,
                       .busy_entry = layer > 0 ? routed(layer - 1).experts.first_entry : -1});
}

void ExpertPrefetch::fetch(std::size_t layer) const {
  const RoutedWeights& weights = routed(layer);
  fork_fetch(ops_.queue(), ops_.problem({Operation::experts, rows_, 0, weights.part}), weights.experts,
             weights.experts.cache->misses.at(layer % 2));
}

}  // namespace deltatune
