#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace deltatune {

enum class DataType { f32, bf16, f16 };

constexpr std::size_t size_of(DataType type) { return type == DataType::f32 ? 4 : 2; }

/// As safetensors spells it: F32, BF16, F16.
std::string_view name_of(DataType type);
std::optional<DataType> parse_data_type(std::string_view name);

/// Reads `out.size()` values from memory of any alignment.
void widen(DataType type, const void* values, std::span<float> out);

/// Whether none of the values is infinite or NaN. They may have any alignment, and are read on all cores.
bool all_finite(DataType type, std::span<const std::byte> values);

/// Rounds to nearest even. What is too large for F16 becomes infinite.
void narrow(std::span<const float> values, DataType type, void* out);

}  // namespace deltatune
