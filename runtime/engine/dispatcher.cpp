#include "runtime/engine/dispatcher.hpp"

#include "runtime/ops/fusions.hpp"
#include "runtime/support/rounding.hpp"

namespace deltatune {

std::size_t Dispatcher::residual_row_bytes() const {
  return shape().hidden * size_of(residual_type(plan_.target()));
}

const Choice& Dispatcher::choice(const Key& size) const {
  if (const auto known = choices_.find(size); known != choices_.end()) return known->second;
  // In prefill, the number of sequences is rounded up to a power of two, so that few distinct choices occur.
  Key rounded = size;
  if (size.tokens > 1) rounded.sequences = power_of_two_from(size.sequences);
  return choices_[size] = plan_.choose(rounded);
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
