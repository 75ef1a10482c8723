// The one reader and the one writer of a row of the KV cache, in each format. A thread takes eight
// neighbouring channels.
#pragma once

#include "kernels/attention/mixer.hpp"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/register_prefetch.cuh"

namespace deltatune::kernels {

/// Dequantizes one group's codes without the slow conversion from integers. A code becomes the second byte of
/// the float 2^15, where it counts in ones, and one multiply-add does the rest.
class GroupScale {
 public:
  explicit DT_DEVICE GroupScale(u32 f16) : scale_(unpack_f16(f16).x) {}

  [[nodiscard]] DT_DEVICE float value(u32 codes, int byte) const {
    return float_from_bits(pick_bytes(codes, 0x47000000U, 0x7404U | byte << 4)) * scale_ + offset_;
  }

 private:
  float scale_;
  float offset_ = -(32768.0F + QuantisedKv::zero_code) * scale_;
};

struct QuantisedVector {
  u32 codes[2];
  u32 scale;  ///< F16

  /// Implicit, so that a kernel takes either format's vector as Halves.
  DT_DEVICE operator Packed() const;
};

DT_DEVICE Vector widen(const QuantisedVector& x) {
  const GroupScale scale(x.scale);
  return vector_of([&](int i) { return scale.value(x.codes[i / 4], i % 4); });
}

DT_DEVICE QuantisedVector::operator Packed() const {
  if constexpr (half_is_bf16) return narrow(widen(*this));
  // Rounding to F16 is slow on these generations. In F16 itself, a code counts in ones as the low byte of
  // 2^10.
  constexpr u32 ones = 0x3c003c00U;
  const u32 offsets = 0xe400e400U + QuantisedKv::zero_code * 0x10001U;
  Packed result;
  DT_UNROLL
  for (int i = 0; i < vector_size / 2; ++i) {
    const u32 biased = pick_bytes(codes[i / 2], 0x64U, i % 2 == 0 ? 0x4140U : 0x4342U);
    result.pairs[i] = multiply_add_pairs(multiply_add_pairs(biased, ones, offsets), twice<0>(scale), 0);
  }
  return result;
}

template <int kv_bits>
struct CacheRow {
  using Stored = Packed;

  static DT_DEVICE Packed read(const Half* row, int channel) { return load_packed(row + channel); }
  static DT_DEVICE Packed encode(const Packed& x) { return x; }
  static DT_DEVICE Packed encode(const Vector& x) { return narrow(x); }
  static DT_DEVICE void write(Half* row, int channel, const Packed& x) { store(row + channel, x); }
};

template <>
struct CacheRow<8> {
  using Stored = QuantisedVector;

  static constexpr int codes_at(u32 channel) { return static_cast<int>(channel / 2); }
  static constexpr int scale_at(u32 channel) {
    return static_cast<int>(attention_dim / 2 + channel / QuantisedKv::group);
  }

  static DT_DEVICE Stored read(const Half* row, int channel) {
    const u64 codes = *reinterpret_cast<const u64*>(row + codes_at(channel));
    return {{static_cast<u32>(codes), static_cast<u32>(codes >> 32)}, row[scale_at(channel)].bits};
  }

  /// A warp encodes a whole row together.
  template <class Values>
  static DT_DEVICE Stored encode(const Values& values) {
    constexpr float steps = QuantisedKv::steps;
    const Vector x = widen(values);
    float largest = 0;
    DT_UNROLL
    for (const float value : x.values) largest = larger_magnitude(largest, value);
    largest = reduce_lanes<QuantisedKv::group / vector_size>(largest, larger_magnitude);

    Stored result{{}, pack_f16(largest * (1 / steps), 0)};
    const float scale = unpack_f16(result.scale).x;
    const float inverse = scale > 0 ? 1 / scale : 0;
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) {
      // A subnormal scale may have been rounded far down.
      const int code =
          larger(-QuantisedKv::steps, smaller(nearest_integer(x[i] * inverse), QuantisedKv::steps));
      result.codes[i / 4] |= static_cast<u32>(code + QuantisedKv::zero_code) << i % 4 * 8;
    }
    return result;
  }

  static DT_DEVICE void write(Half* row, int channel, const Stored& x) {
    *reinterpret_cast<u64*>(row + codes_at(channel)) = u64{x.codes[1]} << 32 | x.codes[0];
    if (channel % QuantisedKv::group == 0) row[scale_at(channel)].bits = static_cast<u16>(x.scale);
  }

 private:
  /// Unlike `maximum` it keeps a NaN, which then spoils the scale and so reaches the logits.
  static DT_DEVICE float larger_magnitude(float a, float b) {
    const auto magnitude = [](float x) { return static_cast<int>(bits_of(x) & 0x7fffffffU); };
    return float_from_bits(larger(magnitude(a), magnitude(b)));
  }
};

/// Stages `columns` channels of some cache rows through a block's registers, in the cache's format.
template <AttentionHeads heads, int rows, int columns, int threads>
struct CachePrefetch : RegisterPrefetch<rows, columns, threads, typename CacheRow<heads.kv_bits>::Stored> {
  DT_DEVICE void fetch_rows(const Half* first_row, int first_channel = 0) {
    if constexpr (heads.is_quantised()) {
      this->fetch([&](int row, int column) {
        return CacheRow<8>::read(first_row + row * heads.cache_stride(), first_channel + column);
      });
    } else {
      this->fetch(first_row + first_channel, attention_dim);
    }
  }
};

}  // namespace deltatune::kernels
