#pragma once

#include <algorithm>

#include "runtime/ops/variant.hpp"

namespace deltatune {

VariantPointer mat_vec_projection();
VariantPointer thin_projection();
VariantPointer mma_projection();
VariantPointer wgmma_projection();
VariantPointer cublaslt_projection();
VariantPointer gemm_ex_projection();

inline void apply_norm(Queue& queue, int width, const kernels::RmsNorm::Params& params) {
  constexpr int columns_per_warp = 1024;
  const kernels::RmsNorm kernel{width, std::min(ceil_div(width, columns_per_warp), kernels::warp_size)};
  queue.launch(kernel, {ceil_div(params.rows, kernel.rows())}, params);
}

/// The GEMM's input rows: `operands.in` itself, or the residual after a separate norm kernel.
inline const Half* product_input(Call& call, const ProjectionOperands& operands, bool norm_inside = false) {
  if (norm_inside || !operands.projection.normed()) return static_cast<const Half*>(operands.in);
  auto* normed = call.take<Half>(call.rows(), operands.projection.inputs);
  apply_norm(call.queue, operands.projection.inputs, {operands.in, operands.norm, normed, call.rows()});
  return normed;
}

inline void apply_swiglu(Queue& queue, int width, const kernels::SwiGlu::Params& params) {
  const int vectors = params.rows * (width / kernels::vector_size);
  queue.launch(kernels::SwiGlu{width}, {ceil_div(vectors, kernels::SwiGlu::threads())}, params);
}

// The functions below are for the tiled GEMMs.

inline int normed_inputs(const Projection& projection, const Knobs& knobs) {
  return value_of(knobs, "norm_inside", 0) != 0 ? round_up(projection.inputs, kernels::GemmShape::depth) : 0;
}

inline int tile_count(const kernels::GemmShape& shape, int rows, int outputs) {
  return ceil_div(rows, shape.tile_rows) * ceil_div(outputs, shape.tile_outputs());
}

inline kernels::GemmParams product_params(const Call& call, const ProjectionOperands& operands) {
  return {call.rows(), operands.projection.outputs, operands.projection.inputs, operands.norm,
          operands.mixer};
}

kernels::GemmWgmma with_most_stages(kernels::GemmWgmma kernel, const Target& target);
void launch_gemm_wgmma(Call& call, const kernels::GemmWgmma& kernel, const ProjectionOperands& operands);
void launch_gemm_mma(Call& call, const kernels::GemmShape& shape, const ProjectionOperands& operands);

}  // namespace deltatune
