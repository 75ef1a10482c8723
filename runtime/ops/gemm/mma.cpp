#include <algorithm>

#include "runtime/ops/gemm/projection.hpp"

namespace deltatune {
namespace {

/// Without cp.async, a second block on the SM does more good than a second pipeline stage.
std::vector<int> stage_counts(const Target& target) {
  return target.has_async_copy() ? std::vector{2, 3, 4} : std::vector{1};
}

class MmaProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "mma"; }

  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.target.has_mma() && problem.key.tokens > 1 && projection_of(problem).is_aligned(),
                  false);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const std::vector<int> stages = stage_counts(problem.target);
    std::vector<Knob> all{{"tile_rows", {64, 128}, problem.key.tokens <= 256 ? 64 : 128},
                          {"tile_columns", {64, 128, 256}, 128},
                          {"stages", stages, stages.front()}};
    if (projection_of(problem).normed() && problem.target.half_type() == DataType::bf16)
      all.push_back({"norm_inside", {0, 1}, 0});
    return all;
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int tiles =
        tile_count(shape_of(problem, knobs), problem.key.tokens, projection_of(problem).outputs);
    const int area = value_of(knobs, "tile_rows") * value_of(knobs, "tile_columns");
    const int processors = problem.target.multiprocessors;
    return problem.target.prefers_mma() && !problem.target.has_wgmma() && problem.key.tokens > few_tokens &&
           (area <= 64 * 128 || 2 * tiles > processors) && (area >= 128 * 128 || tiles < 8 * processors);
  }

  void launch(Call call) const override {
    launch_gemm_mma(call, shape_of(call.problem, call.choice.knobs),
                    std::get<ProjectionOperands>(call.operands));
  }

 private:
  static kernels::GemmShape shape_of(const Problem& problem, const Knobs& knobs) {
    return {projection_of(problem).epilogue, value_of(knobs, "tile_rows"), value_of(knobs, "tile_columns"),
            value_of(knobs, "stages"), normed_inputs(projection_of(problem), knobs)};
  }
};

}  // namespace

void launch_gemm_mma(Call& call, const kernels::GemmShape& shape, const ProjectionOperands& operands) {
  const Projection& projection = operands.projection;
  const Half* in = product_input(call, operands, shape.norms());
  call.queue.launch(kernels::GemmMma{shape}, {tile_count(shape, call.rows(), projection.outputs)},
                    {product_params(call, operands), in, static_cast<const Half*>(operands.weight),
                     operands.out, projection.out_stride});
}

VariantPointer mma_projection() { return std::make_unique<MmaProjection>(); }

}  // namespace deltatune
