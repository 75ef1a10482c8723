// The variants of the operations `router` and `experts`, and what the latter share.
#pragma once

#include <functional>

#include "runtime/ops/moe/expert_layout.hpp"
#include "runtime/ops/variant.hpp"

namespace deltatune {

VariantPointer gemv_router();
VariantPointer cublaslt_router();

VariantPointer fused_experts();
VariantPointer wgmma_experts();
VariantPointer mma_experts();
VariantPointer scalar_experts();

/// The kernels that experts in host memory need besides those of any variant.
std::vector<KernelSpec> kernels_of_expert_cache(const ModelShape& shape);

/// Forks a branch that copies a layer's missing experts into the cache. It leaves most SMs to other kernels.
void fork_fetch(Queue& queue, const Problem& problem, const ExpertWeights& weights, kernels::Misses misses);

/// One launch of `experts`. Constructing it routes the tokens.
class RoutedCall {
 public:
  explicit RoutedCall(Call& call);

  /// One expert matrix times `in`. Results get `out_stride` from the projection, and the matrix in slot 0 is
  /// at `weight`.
  using Multiply =
      std::function<void(const Projection&, const kernels::u8* weight, const Half* in, void* out)>;

  /// Room for that many rows between the projections.
  Half* take_activated(int rows);

  /// All of an expert's projections in turn, from `in` through `rows` rows of `activated` to `out`.
  void run_projections(const Half* in, Half* activated, int rows, void* out, const Multiply& multiply) const;

  /// How many different experts the card can hold at a time.
  [[nodiscard]] int capacity() const;

  /// Brings the experts of these picks to the card, if their numbers are from `first_expert` to before
  /// `end_expert`.
  void fetch(const kernels::Pick* first_pick, int count, int first_expert, int end_expert) const;

  /// With the stride in bytes.
  [[nodiscard]] kernels::ExpertSlots slots() const;

  const ExpertOperands& operands;
  const kernels::Routing routing;
  kernels::Pick* const picks;
  Half* const normed;

 private:
  Call& call_;
  ExpertLayout layout_;
};

}  // namespace deltatune
