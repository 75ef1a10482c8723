#pragma once

#include "kernels/deltanet/launch.hpp"
#include "runtime/ops/variant.hpp"

namespace deltatune {

VariantPointer step_deltanet();
VariantPointer recurrent_deltanet();
VariantPointer scalar_deltanet();
VariantPointer wmma_deltanet();
VariantPointer mma_deltanet();
VariantPointer wgmma_deltanet();

/// The call's mixer with its normalised rows and gates, which are computed first unless they were given.
kernels::DeltaMixer convolve(Call& call);

/// In place, unless the mixer has no projected rows to take z from.
void apply_gated_norm(Call& call, const kernels::DeltaMixer& mixer);

kernels::ChunkRecords take_chunk_records(Call& call, int chunk);

}  // namespace deltatune
