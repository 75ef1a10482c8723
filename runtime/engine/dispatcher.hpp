#pragma once

#include <map>
#include <memory>

#include "runtime/device/queue.hpp"
#include "runtime/engine/weights.hpp"
#include "runtime/ops/plan.hpp"
#include "runtime/ops/scratch.hpp"

namespace deltatune {

/// Enqueues operations, each as the variant that the plan chooses for its size.
class Dispatcher {
 public:
  Dispatcher(Queue& queue, const Plan& plan) : queue_(queue), plan_(plan) {}

  /// A copy that takes the 16-bit default wherever the plan would multiply in FP8.
  [[nodiscard]] Dispatcher without_fp8() const;

  [[nodiscard]] Queue& queue() const { return queue_; }
  [[nodiscard]] const ModelShape& shape() const { return plan_.shape(); }
  [[nodiscard]] Problem problem(const Key& size) const { return plan_.problem(size); }
  [[nodiscard]] std::size_t residual_row_bytes() const;

  [[nodiscard]] const Choice& choice(const Key& size) const;
  [[nodiscard]] bool is_fused(const Key& size) const;

  void run(const Key& size, Scratch scratch, const Operands& operands) const;

  /// One GEMM for each part, with their outputs side by side in `operands.out`.
  void project(Operation operation, const ProjectionWeights& parts, int rows, Scratch scratch,
               const ProjectionOperands& operands) const;

 private:
  Queue& queue_;
  const Plan& plan_;
  bool allows_fp8_ = true;

  /// Choosing is half the cost of a dry run, so copies share what they have chosen.
  using Choices = std::map<std::pair<Key, bool>, Choice>;
  std::shared_ptr<Choices> choices_ = std::make_shared<Choices>();
};

inline Half* take_rows(Scratch& scratch, std::size_t rows, std::size_t width) {
  return scratch.take<Half>(rows * width);
}

}  // namespace deltatune
