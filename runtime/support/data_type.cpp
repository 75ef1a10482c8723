#include "runtime/support/data_type.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>

#include "kernels/weights/fields.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

constexpr std::uint32_t f32_infinity = 0x7f800000;

std::uint32_t shift_to_nearest_even(std::uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

std::uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return (bits & 0x7fffffffU) > f32_infinity ? 0x7fff : shift_to_nearest_even(bits, 16);
}

std::uint16_t to_f16(float value) {
  const std::uint32_t sign = (std::bit_cast<std::uint32_t>(value) >> 16) & 0x8000U;
  const std::uint32_t bits = std::bit_cast<std::uint32_t>(value) & 0x7fffffffU;
  const auto magnitude = std::bit_cast<float>(bits);
  if (bits > f32_infinity) return 0x7fff;
  if (magnitude >= 65520.0F) return sign | 0x7c00U;
  // One unit in the last place of 0.5 is F16's smallest subnormal, so the addition does the rounding.
  if (magnitude < 0x1p-14F) return sign | (std::bit_cast<std::uint32_t>(magnitude + 0.5F) & 0x7ffU);
  return sign | shift_to_nearest_even(bits - (112U << 23), 13);
}

template <class Number>
void widen_each(const std::byte* values, std::span<float> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    Number number{};
    std::memcpy(&number, values + 2 * i, 2);
    out[i] = number.value();
  }
}

template <std::uint16_t (*convert)(float)>
void narrow_each(std::span<const float> values, std::byte* out) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint16_t bits = convert(values[i]);
    std::memcpy(out + 2 * i, &bits, 2);
  }
}

/// Adding one to a full exponent, and to no other, carries into the sign's place. With no branch, it
/// vectorises.
template <class Bits, Bits exponent>
bool has_full_exponent(std::span<const std::byte> values) {
  constexpr Bits lowest = Bits{1} << std::countr_zero(exponent);
  Bits carries = 0;
  for (std::size_t i = 0; i < values.size() / sizeof(Bits); ++i) {
    Bits bits = 0;
    std::memcpy(&bits, values.data() + i * sizeof bits, sizeof bits);
    carries |= (bits & exponent) + lowest;
  }
  return std::countl_one(carries) > 0;
}

bool has_non_finite(DataType type, std::span<const std::byte> values) {
  if (type == DataType::bf16) return has_full_exponent<std::uint16_t, 0x7f80>(values);
  if (type == DataType::f16) return has_full_exponent<std::uint16_t, 0x7c00>(values);
  return has_full_exponent<std::uint32_t, f32_infinity>(values);
}

}  // namespace

std::string_view name_of(DataType type) {
  if (type == DataType::f32) return "F32";
  return type == DataType::bf16 ? "BF16" : "F16";
}

std::optional<DataType> parse_data_type(std::string_view name) {
  for (const DataType type : {DataType::f32, DataType::bf16, DataType::f16}) {
    if (name == name_of(type)) return type;
  }
  return std::nullopt;
}

void widen(DataType type, const void* values, std::span<float> out) {
  if (type == DataType::bf16) return widen_each<kernels::BF16>(static_cast<const std::byte*>(values), out);
  if (type == DataType::f16) return widen_each<kernels::F16>(static_cast<const std::byte*>(values), out);
  if (!out.empty()) std::memcpy(out.data(), values, out.size_bytes());
}

bool all_finite(DataType type, std::span<const std::byte> values) {
  constexpr std::size_t block_bytes = 4 << 20;
  std::atomic<bool> finite = true;
  parallel_for((values.size() + block_bytes - 1) / block_bytes, [&](std::size_t block) {
    const auto rest = values.subspan(block * block_bytes);
    if (has_non_finite(type, rest.first(std::min(block_bytes, rest.size())))) finite = false;
  });
  return finite;
}

void narrow(std::span<const float> values, DataType type, void* out) {
  if (type == DataType::bf16) return narrow_each<to_bf16>(values, static_cast<std::byte*>(out));
  if (type == DataType::f16) return narrow_each<to_f16>(values, static_cast<std::byte*>(out));
  if (!values.empty()) std::memcpy(out, values.data(), values.size_bytes());
}

}  // namespace deltatune
