#include "runtime/model/weight_type.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/model/visit_block.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

/// In the order of all_weight_types.
constexpr std::array<std::string_view, all_weight_types.size()> weight_type_names{
    "f32",    "f16",   "bf16",    "q4_0",  "q4_1",   "q5_0",   "q5_1",  "q8_0",
    "q2_k",   "q3_k",  "q4_k",    "q5_k",  "q6_k",   "iq1_s",  "iq1_m", "iq2_xxs",
    "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s", "iq4_nl", "iq4_xs", "mxfp4", "fp8"};

}  // namespace

std::string_view name_of(WeightType type) {
  return weight_type_names.at(std::find(all_weight_types.begin(), all_weight_types.end(), type) -
                              all_weight_types.begin());
}

std::optional<WeightType> parse_weight_type(std::string_view name) {
  for (const WeightType type : all_weight_types) {
    if (lower_case(name) == name_of(type)) return type;
  }
  return std::nullopt;
}

WeightType weight_type_of(DataType type) {
  if (type == DataType::f32) return WeightType::f32;
  return type == DataType::bf16 ? WeightType::bf16 : WeightType::f16;
}

std::size_t bytes_of(WeightType type, std::size_t weights) {
  return weights / block_size(type).weights * block_size(type).bytes;
}

void decode(WeightType type, const std::byte* blocks, std::span<float> out) {
  visit_block(type, [&]<WeightType Type> {
    constexpr kernels::u32 weights = block_size(Type).weights;
    constexpr kernels::u32 run = std::min(weights, 16U);
    for (std::size_t index = 0; index < out.size() / weights; ++index) {
      kernels::Block<Type> block;
      std::memcpy(&block, blocks + index * sizeof block, sizeof block);
      // No run crosses a group, so unrolling one lets the compiler work out its scale once.
      for (kernels::u32 first = 0; first < weights / run; ++first) {
#pragma GCC unroll 16
        for (kernels::u32 i = 0; i < run; ++i)
          out[index * weights + first * run + i] = block.weight(first * run | i);
      }
    }
  });
}

}  // namespace deltatune
