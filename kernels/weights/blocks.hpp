// Block<type> for every WeightType. The CPU and the GPU decode with the same functions.
#pragma once

#include "kernels/weights/float_blocks.hpp"
#include "kernels/weights/grid_blocks.hpp"
#include "kernels/weights/grouped_blocks.hpp"
#include "kernels/weights/simple_blocks.hpp"
