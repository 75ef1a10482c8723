// The variants of a projection that quantize its activations to FP8.
#pragma once

#include "runtime/ops/variant.hpp"

namespace deltatune {

VariantPointer fp8_wgmma_projection();
VariantPointer fp8_mma_projection();

/// Whether a SwiGLU projection can write `quantized_out`, and the next read it as `quantized_in`. That saves
/// a kernel, and changes no result.
bool can_hand_over_in_fp8(const Choice& swiglu, const Choice& next);

kernels::Fp8Activations take_fp8_activations(Scratch& scratch, int tokens, int width);

}  // namespace deltatune
