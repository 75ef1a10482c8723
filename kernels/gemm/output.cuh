#pragma once

#include "kernels/gemm/launch.hpp"
#include "kernels/tiles/select.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

/// The element type that an epilogue writes.
template <int epilogue>
using Output =
    Select<epilogue == Epilogue::add_to_residual, Residual,
           Select<epilogue == Epilogue::logits || epilogue == Epilogue::partial_sums, float, Half>>;

}  // namespace deltatune::kernels
