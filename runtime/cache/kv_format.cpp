#include "runtime/cache/kv_format.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/attention/kv_format.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

using kernels::QuantisedKv;

std::size_t scale_offset(std::size_t channels, std::size_t channel) {
  return channels + channel / QuantisedKv::group * size_of(DataType::f16);
}

float read_scale(const std::byte* stored) {
  float scale = 0;
  widen(DataType::f16, stored, {&scale, 1});
  return scale;
}

/// A value that is not finite gives a scale that is not, so that it is noticed as in the other formats.
void quantise_group(std::span<const float> values, std::byte* codes, std::byte* stored_scale) {
  constexpr float steps = QuantisedKv::steps;
  float largest = 0;
  for (const float value : values) largest = std::isnan(value) ? value : std::max(largest, std::abs(value));
  const float exact_scale = largest * (1 / steps);
  narrow({&exact_scale, 1}, DataType::f16, stored_scale);
  const float scale = read_scale(stored_scale);
  for (const float value : values) {
    const float code = std::isnormal(scale) ? std::clamp(value * (1 / scale), -steps, steps) : 0;
    *codes++ = static_cast<std::byte>(std::lrint(code) + QuantisedKv::zero_code);
  }
}

/// Calls `visit(a group's values, its codes, its scale)`.
template <class Values, class Bytes, class Visit>
void for_each_group(const KvFormat& format, Values values, Bytes* row, Visit visit) {
  const std::size_t channels = format.channels;
  for (; !values.empty(); values = values.subspan(channels), row += format.row_bytes()) {
    for (std::size_t first = 0; first < channels; first += QuantisedKv::group) {
      visit(values.subspan(first, std::min<std::size_t>(QuantisedKv::group, channels - first)), row + first,
            row + scale_offset(channels, first));
    }
  }
}

}  // namespace

std::size_t KvFormat::row_bytes() const {
  return type ? channels * size_of(*type) : QuantisedKv::row_bytes(static_cast<int>(channels));
}

void KvFormat::encode(std::span<const float> values, std::byte* rows) const {
  if (type) return narrow(values, *type, rows);
  for_each_group(*this, values, rows, quantise_group);
}

void KvFormat::decode(const std::byte* rows, std::span<float> values) const {
  if (type) return widen(*type, rows, values);
  for_each_group(
      *this, values, rows, [](std::span<float> group, const std::byte* codes, const std::byte* stored) {
        const float scale = read_scale(stored);
        for (float& value : group)
          value = static_cast<float>(std::to_integer<int>(*codes++) - QuantisedKv::zero_code) * scale;
      });
}

void KvFormat::convert(std::span<const std::byte> rows, const KvFormat& to, std::byte* converted) const {
  constexpr std::size_t rows_per_task = 256;
  const std::size_t count = rows.size() / row_bytes();
  parallel_for((count + rows_per_task - 1) / rows_per_task, [&](std::size_t task) {
    const std::size_t first = task * rows_per_task;
    std::vector<float> values(std::min(rows_per_task, count - first) * channels);
    decode(&rows[first * row_bytes()], values);
    to.encode(values, converted + first * to.row_bytes());
  });
}

bool KvFormat::all_finite(std::span<const std::byte> rows) const {
  if (type) return deltatune::all_finite(*type, rows);
  for (; !rows.empty(); rows = rows.subspan(row_bytes())) {
    for (std::size_t first = 0; first < channels; first += QuantisedKv::group) {
      if (!std::isfinite(read_scale(&rows[scale_offset(channels, first)]))) return false;
    }
  }
  return true;
}

}  // namespace deltatune
