#include "runtime/model/random_blocks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "runtime/model/visit_block.hpp"

namespace deltatune {
namespace {

kernels::F16 f16_of(float value) {
  kernels::F16 number{};
  narrow({&value, 1}, DataType::f16, &number);
  return number;
}

/// Where codes count up from a minimum, the minimum is set so that random codes centre on zero.
template <WeightType Type>
void set_scale(kernels::Block<Type>& block, float scale) {
  using enum WeightType;
  constexpr float mean_code = Type == q2_k ? 1.5F : (Type == q4_1 || Type == q4_k ? 7.5F : 15.5F);
  if constexpr (requires { block.offset; }) block.offset = f16_of(-scale * mean_code);
  if constexpr (requires { block.min_scale; }) block.min_scale = f16_of(scale * mean_code);
  if constexpr (Type == iq1_m) {
    for (kernels::u32 i = 0; i < 4; ++i) {
      block.groups[i] = (block.groups[i] & 0xfffU) | kernels::field<4>(f16_of(scale).bits, i) << 12;
    }
  } else if constexpr (Type == mxfp4) {
    block.exponent = static_cast<kernels::u8>(127 + std::lround(std::log2(std::abs(scale))));
  } else if constexpr (Type == fp8) {
    block.scale = scale;
    for (kernels::u8& code : block.codes) code -= (code & 0x7f) == 0x7f ? 1 : 0;  // Not NaN.
  } else {
    block.scale = f16_of(scale);
  }
}

/// Nearly any bits are valid codes. Scales lie between a half and one and a half times `scale`. Without a
/// minimum they take either sign, as in real files, which centres codes that lean to one side. FP8 has one
/// scale throughout, as any run of its blocks must make a matrix that a file could have.
template <WeightType Type>
void draw_blocks(std::span<std::byte> out, float scale, std::mt19937_64& random) {
  kernels::Block<Type> block;
  constexpr bool has_minimum = requires { block.offset; }
  || requires { block.min_scale; };
  std::array<std::uint64_t, sizeof block / 8 + 2> words{};
  for (std::size_t at = 0; at < out.size(); at += sizeof block) {
    for (std::uint64_t& word : words) word = random();
    std::memcpy(&block, words.data(), sizeof block);
    const float factor = 0.5F + static_cast<float>(words.back() >> 48) * 0x1p-16F;
    const float own = kernels::with_sign(scale * factor, has_minimum ? 0 : words.back() & 1);
    set_scale(block, Type == WeightType::fp8 ? scale : own);
    std::memcpy(&out[at], &block, sizeof block);
  }
}

template <WeightType Type>
float deviation_at_unit_scale(std::mt19937_64& random) {
  std::vector<float> sample(1 << 14);
  std::vector<std::byte> blocks(bytes_of(Type, sample.size()));
  draw_blocks<Type>(blocks, 1, random);
  decode(Type, blocks.data(), sample);
  const double squares = std::inner_product(sample.begin(), sample.end(), sample.begin(), 0.0);
  return static_cast<float>(std::sqrt(squares / static_cast<double>(sample.size())));
}

void draw_numbers(DataType type, std::span<std::byte> out, float deviation, std::mt19937_64& random) {
  std::normal_distribution normal;
  for (std::size_t at = 0; at < out.size(); at += size_of(type)) {
    const auto value = static_cast<float>(deviation * normal(random));
    narrow({&value, 1}, type, &out[at]);
  }
}

}  // namespace

std::vector<std::byte> random_blocks(WeightType type, std::size_t blocks, float deviation,
                                     std::uint32_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::byte> bytes(blocks * block_size(type).bytes);
  for (const DataType plain : {DataType::f32, DataType::bf16, DataType::f16}) {
    if (type == weight_type_of(plain)) draw_numbers(plain, bytes, deviation, random);
  }
  visit_block(type, [&]<WeightType Type> {
    if constexpr (is_quantised(Type)) {
      const float scale = deviation / deviation_at_unit_scale<Type>(random);
      draw_blocks<Type>(bytes, scale, random);
    }
  });
  return bytes;
}

}  // namespace deltatune
