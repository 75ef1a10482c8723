// GEMV and skinny GEMM: so few tokens that the weights go straight from global memory into registers.
#include "runtime/ops/gemm/projection.hpp"

namespace deltatune {
namespace {

kernels::Gemv::Params params_of(const ProjectionOperands& operands) {
  const Projection& projection = operands.projection;
  return {operands.in,  operands.norm,      operands.weight,
          operands.out, projection.outputs, projection.out_stride};
}

class GemvProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "mat_vec"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    const Projection projection = projection_of(problem);
    if (projection.storage.layout != Storage::blocks)
      return fit_if(projection.storage.layout == Storage::halves && problem.key.tokens == 1, true);
    // Each token decodes the blocks again. Dequantizing them once pays for more than a few, where it can be
    // done.
    return fit_if(problem.key.tokens <= few_tokens || !projection.is_aligned(), true);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    // Dequantized blocks take many more registers than Halves do. A few outputs should spread over the card.
    const Projection projection = projection_of(problem);
    const bool is_narrow = projection.storage.layout == Storage::halves && projection.outputs <= 128;
    const int outputs_per_warp = projection.storage.layout == Storage::blocks || is_narrow ? 1
                                 : projection.epilogue == Epilogue::logits                 ? 4
                                 : projection.epilogue == Epilogue::store                  ? 2
                                                                                           : 1;
    return {{"outputs_per_warp", {1, 2, 4}, outputs_per_warp}, {"warps", {2, 4, 8}, is_narrow ? 2 : 4}};
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const kernels::Gemv kernel{projection.inputs, projection.epilogue, call.knob("warps"),
                               call.knob("outputs_per_warp"), projection.storage};
    call.queue.launch(kernel,
                      {ceil_div(projection.outputs, kernel.warps * kernel.outputs_per_warp), call.rows()},
                      params_of(operands));
  }
};

class SkinnyProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "few_rows"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    // Each further tile of tokens reads the weights again, from L2. That beats a tiled GEMM only where that
    // has too few tiles to fill the card.
    constexpr int most_tokens = 128, most_weights = 1 << 22;
    const Projection projection = projection_of(problem);
    const int tokens = problem.key.tokens;
    const bool is_small = !projection.normed() && projection.inputs <= most_weights / projection.outputs;
    return fit_if(problem.target.half_type() == DataType::bf16 && tokens <= most_tokens,
                  tokens <= few_tokens || (is_small && tokens <= 2 * few_tokens));
  }

  /// Projections that add to the residual have few outputs, and so few blocks to fill the card with.
  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    return {{"warps", {2, 4, 8, 16}, projection_of(problem).normed() ? 4 : 16}};
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const kernels::SkinnyGemm kernel{projection.inputs, projection.epilogue, call.rows() <= 8 ? 1 : 2,
                                     call.knob("warps")};
    call.queue.launch(
        kernel,
        {ceil_div(projection.outputs, kernel.block_outputs()), ceil_div(call.rows(), 8 * kernel.eights)},
        {params_of(operands), call.rows()});
  }
};

}  // namespace

VariantPointer thin_projection() { return std::make_unique<SkinnyProjection>(); }
VariantPointer mat_vec_projection() { return std::make_unique<GemvProjection>(); }

}  // namespace deltatune
