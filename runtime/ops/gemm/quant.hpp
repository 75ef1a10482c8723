// The variants of a projection whose weights stay quantised, and what they share.
#pragma once

#include <functional>

#include "kernels/quant/launch.hpp"
#include "runtime/ops/gemm/projection.hpp"

namespace deltatune {

VariantPointer one_row_projection();
VariantPointer few_rows_projection();
VariantPointer slab_mma_projection();
VariantPointer slab_wgmma_projection();
VariantPointer integer_projection();

/// Dequantizes the weights to 16 bits in scratch, and runs the variant `product` on them.
VariantPointer dequantized_projection(std::string_view name, VariantPointer product);

inline bool has_slabs(const Problem& problem) {
  return projection_of(problem).storage.layout == Storage::slabs;
}
inline kernels::SlabFormat format_of(const Problem& problem) {
  return projection_of(problem).storage.format();
}
inline int slabs_across(const Projection& projection) { return projection.inputs / kernels::slab_columns; }
inline int bands_of(const Projection& projection) { return projection.weight_rows() / kernels::slab_rows; }

inline kernels::Results results_of(const ProjectionOperands& operands, int tokens) {
  return {operands.out, operands.projection.out_stride, tokens, operands.projection.weight_rows()};
}

/// The values of the split-K knob `splits`, which cuts the inputs into shares to make more blocks.
inline std::vector<int> possible_splits(const Projection& projection) {
  std::vector<int> values{1, 2, 3, 4, 6, 8, 16};
  std::erase_if(values, [&](int splits) { return splits > slabs_across(projection); });
  return values;
}

inline int epilogue_before_summing(const Projection& projection, int splits) {
  return splits > 1 ? Epilogue::partial_sums : projection.epilogue;
}

/// Tells `multiply` where to write its results and, with split-K, reduces them.
inline void multiply_in_splits(Call& call, int splits,
                               const std::function<void(kernels::Results)>& multiply) {
  const auto& operands = std::get<ProjectionOperands>(call.operands);
  const kernels::Results results = results_of(operands, call.rows());
  if (splits == 1) return multiply(results);
  auto* partial_sums = call.take<float>(std::size_t{1} * splits * results.tokens, results.rows);
  multiply({partial_sums, results.rows, results.tokens, results.rows});
  call.queue.launch(kernels::SplitKReduce{operands.projection.epilogue},
                    {ceil_div(results.rows / 2, kernels::SplitKReduce::threads()), results.tokens},
                    {partial_sums, splits, results});
}

}  // namespace deltatune
