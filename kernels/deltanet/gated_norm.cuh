// out = rms_norm(out) w silu(z), head by head and in place. A thread takes one vector.
#pragma once

#include "kernels/deltanet/formulas.cuh"

namespace deltatune::kernels {

template <GatedNorm config>
DT_DEVICE void run(const DeltaMixer& mixer) {
  constexpr DeltaHeads heads = config.heads;
  const i64 offset = (i64{block_x()} * config.threads() + thread_index()) * vector_size;
  const i64 token = offset / heads.out_width();
  const bool in_range = token < mixer.step->tokens;
  wait_for_previous_kernel();
  release_next_kernel();

  const Half* z = mixer.projected + token * heads.projected_width() + heads.z(0) + offset % heads.out_width();
  const Vector normed = gated_norm(mixer.weights, in_range ? load(mixer.out + offset) : Vector{},
                                   in_range ? load(z) : Vector{});
  if (in_range) store(mixer.out + offset, normed);
}

}  // namespace deltatune::kernels
