#pragma once

#include <span>

#include "runtime/engine/dispatcher.hpp"

namespace deltatune {

/// A long pass uses nearly every expert, so it need not wait for a layer's routing to know what to copy. A
/// side branch brings all of the next layer's experts into the cache while this layer computes.
///
/// It does nothing for a shorter pass, or without a cache that holds two layers.
class ExpertPrefetch {
 public:
  /// Starts on the first of `layers`, whose feed-forward blocks will each run on `rows` rows.
  ExpertPrefetch(const Dispatcher& ops, std::span<const LayerWeights> layers, int rows);

  /// Call it before each feed-forward block. It waits for that layer's experts, and starts on the next one's.
  /// False if the block must fetch its own.
  [[nodiscard]] bool advance();

 private:
  void admit(std::size_t layer) const;
  void fetch(std::size_t layer) const;
  [[nodiscard]] const RoutedWeights& routed(std::size_t layer) const { return layers_[layer].routed.value(); }

  const Dispatcher& ops_;
  std::span<const LayerWeights> layers_;  ///< Empty if it does nothing.
  int rows_;
  std::size_t next_ = 0;
};

}  // namespace deltatune
