#include "runtime/ops/projection.hpp"

namespace deltatune {
namespace {

class MatVecProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "mat_vec"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.key.tokens == 1, true);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const bool many_outputs = projection_of(problem.shape, problem.key.operation).epilogue == Epilogue::store;
    return {{"outputs_per_warp", {1, 2, 4}, many_outputs ? 2 : 1}, {"warps", {2, 4, 8}, 4}};
  }

  void launch(Call call) const override {
    multiply_vector(call.queue, std::get<ProjectionOperands>(call.operands), call.knob("warps"),
                    call.knob("outputs_per_warp"));
  }
};

}  // namespace

void multiply_vector(Queue& queue, const ProjectionOperands& operands, int warps, int outputs_per_warp) {
  const Projection& projection = operands.projection;
  queue.launch(
      kernels::MatVec{projection.inputs, projection.epilogue, warps, outputs_per_warp},
      {ceil_div(projection.outputs, warps * outputs_per_warp)},
      {operands.step, operands.in, operands.norm, operands.weight, operands.out, projection.outputs});
}

VariantPointer mat_vec_projection() { return std::make_unique<MatVecProjection>(); }

}  // namespace deltatune
