// Split-K reduce: adds up a GEMM's partial sums, always in the same order, and applies its epilogue. A thread
// takes two rows of the weight.
// Grid: blocks of rows, tokens.
#pragma once

#include "kernels/quant/epilogue.cuh"

namespace deltatune::kernels {

template <SplitKReduce config>
DT_DEVICE void run(const SplitKReduce::Params& params) {
  const Results& results = params.results;
  const int row = 2 * (block_x() * config.threads() + thread_index());
  wait_for_previous_kernel();
  release_next_kernel();
  if (row >= results.rows) return;

  Float2 sums{};
  for (i64 split = 0; split < params.splits; ++split)
    sums = sums + load_two(params.partial_sums + (split * results.tokens + block_y()) * results.rows + row);
  write_result<config.epilogue>(results, {.token = block_y(), .row = row}, sums);
}

}  // namespace deltatune::kernels
