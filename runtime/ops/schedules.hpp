#pragma once

#include "runtime/ops/variant.hpp"

namespace deltatune {

VariantPointer mlp_schedule();
VariantPointer prefill_schedule();

}  // namespace deltatune
