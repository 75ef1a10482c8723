// A lane's share of a slab, and how it becomes codes and scales. slab_format.hpp has the layout.
#pragma once

#include "kernels/quant/bit_planes.cuh"
#include "kernels/quant/codebook.cuh"
#include "kernels/quant/fp8_codes.cuh"
#include "kernels/quant/scales.cuh"
#include "kernels/tiles/select.cuh"

namespace deltatune::kernels {

template <Storage storage, Share share, CodebookIn memory = CodebookIn::shared>
using Codec =
    Select<storage.format().has_codebook(), Codebook<storage, share, memory>,
           Select<storage.format().has_integer_codes(), BitPlanes<storage, share>, Fp8Codes<storage, share>>>;

/// Four codes minus their centre.
template <SlabFormat format>
DT_DEVICE u32 as_int8(u32 codes) {
  static_assert(format.has_integer_codes());
  return format.is_signed() ? codes : (codes + in_every_byte(128 - format.centre())) ^ in_every_byte(128);
}

/// Two of four FP8 codes as Halves, over `e4m3_unit`. Their bits go to the low end of the exponent and the
/// top of the mantissa, which is right for subnormals too.
DT_DEVICE u32 e4m3_pair(u32 codes, int which) {
  const u32 extended = pick_bytes_or_signs(codes, 0, which == 0 ? 0x9180 : 0xb3a2);
  constexpr u32 two_to_the_112 = 0x77807780;
  return half_is_bf16 ? multiply_add_pairs(extended << 4 & 0x87f087f0U, two_to_the_112, 0)
                      : extended << 7 & 0xbf80bf80U;
}

/// With CodebookIn::shared, a kernel first calls `load_codebook`, and leaves it the start of its shared
/// memory.
template <Storage storage, Share share,
          CodebookIn memory = share == Share::columns ? CodebookIn::global : CodebookIn::shared>
class Slab {
 public:
  static constexpr SlabFormat format = storage.format();

  /// From global or shared memory.
  static DT_DEVICE Slab at(const u8* bytes) {
    Slab slab;
    slab.codec_.load(bytes, share == Share::columns ? member_index() : 0);
    slab.scales_.load(bytes);
    return slab;
  }

  /// The piece's four codes of one step, in one of the lane's two rows, a byte each.
  [[nodiscard]] DT_DEVICE u32 codes(int piece, int step, int row) const {
    return codec_.codes(piece, step, row);
  }

  /// The same as int8.
  [[nodiscard]] DT_DEVICE u32 signed_codes(int piece, int step, int row) const {
    return as_int8<format>(codes(piece, step, row));
  }

  /// The scale and offset of a group in the quarter whose scales this lane has.
  [[nodiscard]] DT_DEVICE Affine affine(int row, int group) const { return scales_.affine(row, group); }

  /// Dequantizes eight neighbouring weights of the lane's 64.
  [[nodiscard]] DT_DEVICE Vector weights(int row, int column) const {
    return weights(row, column, affine(row, column / format.group));
  }

  [[nodiscard]] DT_DEVICE Vector weights(int row, int column, Affine group) const {
    static_assert(share == Share::columns);
    const int half = column / 8 % 2;
    return vector_of([&](int i) {
      // The inverse of step_column.
      const int piece = format.has_codebook() ? i / 4 * 2 + half : i / 2;
      const int byte = format.has_codebook() ? i % 4 : half * 2 + i % 2;
      return centred_code(codes(piece, column / step_columns, row), byte) * group.scale + group.offset;
    });
  }

 private:
  static DT_DEVICE float centred_code(u32 four, int byte) {
    if constexpr (format.has_integer_codes()) {
      // A code that is put in the low byte of 2^23 adds to it, which is cheaper than a conversion.
      constexpr float base = 8388608;
      constexpr float zero = base + (format.is_signed() ? 128 : format.centre());
      four ^= in_every_byte(format.is_signed() ? 128 : 0);
      return float_from_bits(pick_bytes(four, bits_of(base), 0x7650 + byte)) - zero;
    } else {
      return unpack(e4m3_pair(four, byte / 2) >> byte % 2 * 16).x;
    }
  }

  Codec<storage, share, memory> codec_;
  SlabScales<storage> scales_;
};

}  // namespace deltatune::kernels
