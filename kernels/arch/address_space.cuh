#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

/// The compiler cannot tell where a pointer read from memory points, so each `store` through one would test
/// for shared memory at run time.
DT_DEVICE void assume_global(const void* pointer) { __builtin_assume(__isGlobal(pointer)); }

}  // namespace deltatune::kernels
