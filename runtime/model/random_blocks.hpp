#pragma once

#include <cstdint>
#include <vector>

#include "runtime/model/weight_type.hpp"

namespace deltatune {

/// Seeded, valid blocks whose weights centre on about zero with about that deviation. Their scales vary.
std::vector<std::byte> random_blocks(WeightType type, std::size_t blocks, float deviation,
                                     std::uint32_t seed);

}  // namespace deltatune
