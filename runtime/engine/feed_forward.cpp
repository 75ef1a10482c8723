#include "runtime/engine/feed_forward.hpp"

#include <algorithm>

#include "runtime/ops/gemm/fp8.hpp"
#include "runtime/ops/gemm/projection.hpp"
#include "runtime/ops/moe/expert_layout.hpp"

namespace deltatune {
namespace {

/// Where gate and up differ in type, they are separate GEMMs, so SwiGLU is a kernel of its own.
void activate(const Dispatcher& ops, const LayerWeights& layer, int rows, const std::byte* residual,
              Half* activated, Scratch scratch) {
  const int width = ops.shape().mlp;
  const bool apart = layer.gate_and_up.size() > 1;
  Half* out = apart ? take_rows(scratch, rows, 2 * width) : activated;
  ops.project(Operation::mlp_up, layer.gate_and_up, rows, scratch,
              {.in = residual, .norm = layer.mlp_norm, .out = out});
  if (apart) apply_swiglu(ops.queue(), width, {out, activated, rows});
}

void enqueue_chunk(const Dispatcher& ops, const LayerWeights& layer, int rows, std::byte* residual,
                   Scratch scratch) {
  const auto choice = [&](Operation operation, const ProjectionWeights& parts) -> const Choice& {
    return ops.choice({operation, rows, 0, parts.front().part});
  };
  if (layer.gate_and_up.size() == 1 && can_hand_over_in_fp8(choice(Operation::mlp_up, layer.gate_and_up),
                                                            choice(Operation::mlp_down, layer.down))) {
    const kernels::Fp8Activations activated = take_fp8_activations(scratch, rows, ops.shape().mlp);
    ops.project(Operation::mlp_up, layer.gate_and_up, rows, scratch,
                {.in = residual, .norm = layer.mlp_norm, .quantized_out = activated});
    ops.project(Operation::mlp_down, layer.down, rows, scratch, {.out = residual, .quantized_in = activated});
    return;
  }
  Half* activated = take_rows(scratch, rows, ops.shape().mlp);
  activate(ops, layer, rows, residual, activated, scratch);
  ops.project(Operation::mlp_down, layer.down, rows, scratch, {.in = activated, .out = residual});
}

void enqueue_dense(const Dispatcher& ops, const LayerWeights& layer, int rows, std::byte* residual,
                   Scratch scratch) {
  const int chunk = std::min(rows, value_of(ops.choice({Operation::mlp, rows}).knobs, "chunk_tokens"));
  for (int first = 0; first < rows; first += chunk)
    enqueue_chunk(ops, layer, std::min(chunk, rows - first), residual + first * ops.residual_row_bytes(),
                  scratch);
}

/// A shared expert that is unlike the others runs as a dense MLP around them. It must read the residual
/// before they add to it, and add to it after they have read it.
void enqueue_routed(const Dispatcher& ops, const LayerWeights& layer, const RoutedWeights& routed, int rows,
                    std::byte* residual, Scratch scratch, bool prefetched) {
  auto* logits = scratch.take<float>(std::size_t{1} * rows * routing_of(ops.shape()).logits());
  Half* shared = routed.experts.with_shared ? nullptr : take_rows(scratch, rows, ops.shape().mlp);
  if (shared != nullptr) activate(ops, layer, rows, residual, shared, scratch);
  ops.run({Operation::router, rows}, scratch, RouterOperands{residual, routed.router, logits});
  ops.run({Operation::experts, rows, 0, routed.part}, scratch,
          ExpertOperands{residual, layer.mlp_norm, logits, routed.experts, shared, prefetched});
  if (shared != nullptr)
    ops.project(Operation::mlp_down, layer.down, rows, scratch, {.in = shared, .out = residual});
}

}  // namespace

void enqueue_feed_forward(const Dispatcher& ops, const LayerWeights& layer, int rows, std::byte* residual,
                          Scratch scratch, bool prefetched) {
  if (layer.routed) return enqueue_routed(ops, layer, *layer.routed, rows, residual, scratch, prefetched);
  enqueue_dense(ops, layer, rows, residual, scratch);
}

}  // namespace deltatune
