#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/weights/types.hpp"
#include "runtime/support/data_type.hpp"

namespace deltatune {

using kernels::WeightType;

inline constexpr std::array all_weight_types{
    WeightType::f32,     WeightType::f16,    WeightType::bf16,  WeightType::q4_0,    WeightType::q4_1,
    WeightType::q5_0,    WeightType::q5_1,   WeightType::q8_0,  WeightType::q2_k,    WeightType::q3_k,
    WeightType::q4_k,    WeightType::q5_k,   WeightType::q6_k,  WeightType::iq1_s,   WeightType::iq1_m,
    WeightType::iq2_xxs, WeightType::iq2_xs, WeightType::iq2_s, WeightType::iq3_xxs, WeightType::iq3_s,
    WeightType::iq4_nl,  WeightType::iq4_xs, WeightType::mxfp4, WeightType::fp8};

/// In lower case, such as q4_k.
std::string_view name_of(WeightType type);

/// In either case.
std::optional<WeightType> parse_weight_type(std::string_view name);

WeightType weight_type_of(DataType type);

/// Of a whole number of blocks.
std::size_t bytes_of(WeightType type, std::size_t weights);

/// Dequantizes `out.size()` weights, a whole number of blocks, from memory of any alignment.
void decode(WeightType type, const std::byte* blocks, std::span<float> out);

}  // namespace deltatune
