#pragma once

namespace deltatune::kernels {

inline void assume_global(const void* /*pointer*/) {}

}  // namespace deltatune::kernels
