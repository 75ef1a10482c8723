#include "runtime/engine/dispatcher.hpp"

#include "runtime/ops/catalog.hpp"
#include "runtime/ops/fusions.hpp"
#include "runtime/support/rounding.hpp"

namespace deltatune {

Dispatcher Dispatcher::without_fp8() const {
  Dispatcher other = *this;
  other.allows_fp8_ = false;
  return other;
}

std::size_t Dispatcher::residual_row_bytes() const {
  return shape().hidden * size_of(residual_type(plan_.target()));
}

const Choice& Dispatcher::choice(const Key& size) const {
  if (const auto known = choices_->find({size, allows_fp8_}); known != choices_->end()) return known->second;
  // In prefill, the number of sequences is rounded up to a power of two, so that few distinct choices occur.
  Key rounded = size;
  if (size.tokens > 1) rounded.sequences = power_of_two_from(size.sequences);
  Choice chosen = plan_.choose(rounded);
  if (!allows_fp8_ && multiplies_in_fp8(chosen))
    chosen = default_choice({shape(), plan_.target(), at_precision({}, shape(), rounded)});
  return (*choices_)[{size, allows_fp8_}] = chosen;
}

bool Dispatcher::is_fused(const Key& size) const { return choice(size).variant != unfused; }

void Dispatcher::run(const Key& size, Scratch scratch, const Operands& operands) const {
  launch(queue_, scratch, problem(size), choice(size), operands);
}

void Dispatcher::project(Operation operation, const ProjectionWeights& parts, int rows, Scratch scratch,
                         const ProjectionOperands& operands) const {
  for (const PartWeights& weights : parts) {
    ProjectionOperands own = operands;
    own.projection = projection_of(shape(), {operation, weights.part});
    own.weight = weights.data;
    if (weights.part.outputs > 0) {
      own.projection.out_stride = projection_of(shape(), {operation}).weight_rows();
      own.out = static_cast<Half*>(operands.out) + weights.first_output;
    }
    run({operation, rows, 0, weights.part}, scratch, own);
  }
}

}  // namespace deltatune
