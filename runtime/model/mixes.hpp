#pragma once

#include "runtime/model/shape.hpp"

namespace deltatune {

/// The shape with the weight types of a file of that mix, such as "q4_k_m". None for an unknown name.
std::optional<ModelShape> with_mix(const ModelShape& shape, std::string_view name);

}  // namespace deltatune
