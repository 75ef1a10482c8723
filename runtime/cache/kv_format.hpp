#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "runtime/support/data_type.hpp"

namespace deltatune {

/// How the KV cache stores a row: one head's key or value for one token. The host reads and writes rows only
/// through this. They lie end to end, at any alignment.
struct KvFormat {
  std::size_t channels = 0;
  std::optional<DataType> type = DataType::f32;  ///< None: 8 bits with scales, as kernels::QuantisedKv.

  [[nodiscard]] std::size_t row_bytes() const;

  /// The values are whole rows.
  void encode(std::span<const float> values, std::byte* rows) const;
  void decode(const std::byte* rows, std::span<float> values) const;

  /// Encodes the rows anew in another format, on all cores.
  void convert(std::span<const std::byte> rows, const KvFormat& to, std::byte* converted) const;

  [[nodiscard]] bool all_finite(std::span<const std::byte> rows) const;

  bool operator==(const KvFormat&) const = default;
};

}  // namespace deltatune
