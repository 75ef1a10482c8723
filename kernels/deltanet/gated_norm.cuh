// out = rms_norm(out) w silu(z), head by head and in place. A thread takes one vector. The grid's z
// is the sequence.
#pragma once

#include "kernels/deltanet/formulas.cuh"

namespace deltatune::kernels {

template <GatedNorm config>
DT_DEVICE void run(const DeltaMixer& mixer) {
  constexpr DeltaHeads heads = config.heads;
  const i64 offset = (i64{block_x()} * config.threads() + thread_index()) * vector_size;
  const DeltaSequence<heads> sequence{mixer};
  const auto token = static_cast<int>(offset / heads.out_width());
  const bool in_range = token < sequence.tokens;
  wait_for_previous_kernel();
  release_next_kernel();

  const int head = offset / delta_dim % heads.values;
  const Half* z = sequence.projected(token) + heads.z(head) + offset % delta_dim;
  Half* out = sequence.out(token) + out_column(mixer, heads, head) + offset % delta_dim;
  const Vector normed =
      gated_norm(mixer.weights, in_range ? load(out) : Vector{}, in_range ? load(z) : Vector{});
  if (in_range) store(out, normed);
}

}  // namespace deltatune::kernels
