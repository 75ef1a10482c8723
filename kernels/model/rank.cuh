#pragma once

#include "kernels/arch/numbers.cuh"

namespace deltatune::kernels {

/// A rank is a sort key, with the logit in the high word and the complemented id in the low: the likelier
/// token has the higher rank, and no two tie.
DT_DEVICE u64 rank_of(float logit, int token) {
  const u32 bits = bits_of(logit + 0.0F);  // -0 becomes 0
  const u32 ordered = (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
  return u64{ordered} << 32 | ~static_cast<u32>(token);
}

}  // namespace deltatune::kernels
