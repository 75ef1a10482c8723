#include "runtime/ops/projection.hpp"

namespace deltatune {
namespace {

class MatVecProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "mat_vec"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    const Projection projection = projection_of(problem);
    const bool is_last_resort = projection.storage.layout == Storage::blocks && !projection.is_aligned();
    return fit_if(projection.storage.layout != Storage::slabs && (problem.key.tokens == 1 || is_last_resort),
                  true);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    // Decoded blocks take many more registers than Halves do.
    const Projection projection = projection_of(problem);
    const int outputs_per_warp = projection.storage.layout == Storage::blocks ? 1
                                 : projection.epilogue == Epilogue::logits    ? 4
                                 : projection.epilogue == Epilogue::store     ? 2
                                                                              : 1;
    return {{"outputs_per_warp", {1, 2, 4}, outputs_per_warp}, {"warps", {2, 4, 8}, 4}};
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const kernels::MatVec kernel{projection.inputs, projection.epilogue, call.knob("warps"),
                                 call.knob("outputs_per_warp"), projection.storage};
    call.queue.launch(kernel,
                      {ceil_div(projection.outputs, kernel.warps * kernel.outputs_per_warp), call.rows()},
                      {operands.step, operands.in, operands.norm, operands.weight, operands.out,
                       projection.outputs, projection.out_stride});
  }
};

}  // namespace

VariantPointer mat_vec_projection() { return std::make_unique<MatVecProjection>(); }

}  // namespace deltatune
