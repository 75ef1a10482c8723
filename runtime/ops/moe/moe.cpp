#include "runtime/ops/moe/moe.hpp"

#include <algorithm>

#include "runtime/ops/gemm/projection.hpp"

namespace deltatune {
namespace {

/// Together these keep a megabyte in flight, ten times what PCIe 5 carries during one read's latency.
constexpr kernels::FetchExperts fetch_kernel{.loads_in_flight = 4, .warps = 8};
constexpr int fetch_blocks = 64;

/// A GEMM that needs all of an SM cannot share it with a copy, so a copy beside GEMMs has a few large blocks.
constexpr kernels::FetchExperts prefetch_kernel{.loads_in_flight = 4, .warps = 32};
int prefetch_blocks(const Target& target) { return std::max(4, target.multiprocessors / 16); }

kernels::ExpertSlots slots_in_cache(const ExpertWeights& weights) {
  return {weights.cache->directory.slot_of + weights.first_entry,
          static_cast<kernels::i64>(weights.cache->slot_bytes)};
}

kernels::FetchExperts::Params fetch_params(const ExpertWeights& weights, const ExpertLayout& layout,
                                           kernels::Misses misses) {
  return {misses, reinterpret_cast<const kernels::u8*>(weights.data), static_cast<kernels::i64>(layout.bytes),
          reinterpret_cast<kernels::u8*>(weights.cache->first_slot), slots_in_cache(weights)};
}

}  // namespace

std::vector<KernelSpec> kernels_of_expert_cache(const ModelShape& shape) {
  return {spec_of(kernels::AdmitExperts{shape.experts}), spec_of(fetch_kernel), spec_of(prefetch_kernel)};
}

void fork_fetch(Queue& queue, const Problem& problem, const ExpertWeights& weights, kernels::Misses misses) {
  const auto params = fetch_params(weights, {problem.shape, problem.key.part}, misses);
  queue.fork(spec_of(prefetch_kernel), {prefetch_blocks(problem.target)}, &params);
}

RoutedCall::RoutedCall(Call& call)
    : operands(std::get<ExpertOperands>(call.operands)),
      routing(routing_of(call.problem.shape, operands.weights.with_shared)),
      picks(call.take<kernels::Pick>(call.rows(), routing.picks())),
      normed(call.take<Half>(call.rows(), call.problem.shape.hidden)),
      call_(call),
      layout_(call.problem.shape, call.problem.key.part) {
  const ModelShape& shape = call.problem.shape;
  call.queue.launch(kernels::Route{shape.hidden, routing}, {call.rows()},
                    {operands.residual, operands.norm, operands.logits, picks, normed,
                     operands.shared_activated, operands.shared_activated != nullptr ? shape.mlp : 0});
}

/// Where gate and up are separate GEMMs, their results lie behind the activated rows.
Half* RoutedCall::take_activated(int rows) {
  return call_.take<Half>(rows, (layout_.matrices.size() == 2 ? 1 : 3) * call_.problem.shape.expert_width);
}

void RoutedCall::run_projections(const Half* in, Half* activated, int rows, void* out,
                                 const Multiply& multiply) const {
  const ExpertWeights& weights = operands.weights;
  const auto* first_slot = reinterpret_cast<const kernels::u8*>(
      weights.cache != nullptr ? weights.cache->first_slot : weights.data);
  const auto& matrices = layout_.matrices;
  if (matrices.size() == 2) {
    multiply(matrices[0].projection, first_slot, in, activated);
  } else {
    const int width = call_.problem.shape.expert_width;
    Half* gate_and_up = activated + std::size_t{1} * rows * width;
    for (std::size_t i = 0; i < 2; ++i) {
      Projection half = matrices[i].projection;
      half.out_stride = 2 * width;
      multiply(half, first_slot + matrices[i].offset, in, gate_and_up + i * width);
    }
    apply_swiglu(call_.queue, width, {gate_and_up, activated, rows});
  }
  multiply(matrices.back().projection, first_slot + matrices.back().offset, activated, out);
}

int RoutedCall::capacity() const {
  const ExpertCacheView* cache = operands.weights.cache;
  return cache != nullptr ? cache->directory.slots : routing.groups();
}

void RoutedCall::fetch(const kernels::Pick* first_pick, int count, int first_expert, int end_expert) const {
  const ExpertWeights& weights = operands.weights;
  if (weights.cache == nullptr || operands.prefetched) return;
  const ExpertCacheView& cache = *weights.cache;
  call_.queue.launch(kernels::AdmitExperts{routing.experts}, {},
                     {cache.directory, weights.first_entry, first_pick, count, first_expert, end_expert,
                      call_.rows() > few_tokens, cache.misses[0]});
  call_.queue.launch(fetch_kernel, {fetch_blocks}, fetch_params(weights, layout_, cache.misses[0]));
}

kernels::ExpertSlots RoutedCall::slots() const {
  const ExpertWeights& weights = operands.weights;
  if (weights.cache == nullptr) return {nullptr, static_cast<kernels::i64>(layout_.bytes)};
  return slots_in_cache(weights);
}

}  // namespace deltatune
