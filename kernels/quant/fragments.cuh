// Dequantizes slabs into A fragments for tensor cores, with bit operations in place of conversions.
#pragma once

#include "kernels/quant/slab.cuh"
#include "kernels/tiles/register_tile.cuh"

namespace deltatune::kernels {

constexpr u32 pair_of_ones = half_is_bf16 ? 0x3f803f80U : 0x3c003c00U;

/// The order of a step's columns in a fragment.
enum class ColumnOrder {
  natural,
  stored,  ///< That of SlabFormat::column, which saves a codebook's lanes an exchange.
};

/// A step's codes as Halves. An integer is put in the low mantissa bits of a power of two, so it comes out as
/// `code - centre + bias`.
template <Storage storage>
struct BiasedCodes {
  static constexpr SlabFormat format = storage.format();
  static constexpr bool in_two_parts = half_is_bf16 && format.is_signed();
  static constexpr int power = half_is_bf16 ? 128 : 1024;
  static constexpr float bias =
      in_two_parts || !format.has_integer_codes() ? 0 : power + (format.is_signed() ? 128 : format.centre());

  template <ColumnOrder order>
  static DT_DEVICE Fragment<step_columns> of(const Slab<storage, Share::fragments>& slab, int quarter,
                                             int step) {
    u32 rows[2] = {slab.codes(quarter, step, 0), slab.codes(quarter, step, 1)};
    if constexpr (format.has_codebook() && order == ColumnOrder::natural) put_in_order(rows);
    Fragment<step_columns> result;
    DT_UNROLL
    for (int i = 0; i < 4; ++i) result.pairs[i] = pair(rows[i % 2], i / 2);
    return result;
  }

 private:
  /// An even member has columns c to c + 3, and the next one c + 8 to c + 11. The first pair of each belongs
  /// in the even member, and the second in the odd.
  static DT_DEVICE void put_in_order(u32 (&rows)[2]) {
    const bool is_even = member_index() % 2 == 0;
    const u32 given = pick_bytes_or_signs(rows[0], rows[1], is_even ? 0x7632 : 0x5410);
    const u32 taken = bits_of(shuffle_xor(float_from_bits(given), 1));
    rows[0] = pick_bytes_or_signs(rows[0], taken, is_even ? 0x5410 : 0x3254);
    rows[1] = pick_bytes_or_signs(taken, rows[1], is_even ? 0x3254 : 0x7632);
  }

  static DT_DEVICE u32 pair(u32 codes, int which) {
    const auto under = [&](u32 high_byte, u32 bytes) {
      return pick_bytes(bytes, high_byte, which == 0 ? 0x4140 : 0x4342);
    };
    if constexpr (!format.has_integer_codes()) {
      return e4m3_pair(codes, which);
    } else if constexpr (in_two_parts) {
      // BF16 has seven mantissa bits. The code's sign bit turns 128 into 256, and that is subtracted.
      return multiply_add_pairs(under(0x43, codes & in_every_byte(127)), pair_of_ones,
                                under(0xc3, codes & in_every_byte(128)));
    } else {
      return under(half_is_bf16 ? 0x43 : 0x64, codes ^ in_every_byte(format.is_signed() ? 128 : 0));
    }
  }
};

/// Dequantizes a slab to 16-bit weights. The codes are centred first, so that rounding the scale and the
/// offset costs little.
template <Storage storage>
class SlabDequantizer {
  static constexpr SlabFormat format = storage.format();
  using Codes = BiasedCodes<storage>;

 public:
  SlabDequantizer() = default;
  explicit DT_DEVICE SlabDequantizer(const Slab<storage, Share::fragments>& slab) : slab_(slab) {
    DT_UNROLL
    for (int i = 0; i < 2 * format.groups_per_quarter(); ++i) {
      const Affine group = slab.affine(i % 2, i / 2);
      affines_[i / 2][i % 2] = pack(group.scale, group.offset);
    }
  }

  /// The columns from `first` on, in whole groups. The whole warp takes part.
  template <int columns, ColumnOrder order = ColumnOrder::natural>
  [[nodiscard]] DT_DEVICE Fragment<columns> operand(int first) const {
    Fragment<columns> result;
    const int quarter = first / quarter_columns;
    u32 affine[2] = {};
    DT_UNROLL
    for (int at = 0; at < columns; at += step_columns) {
      const int column = first % quarter_columns + at;
      if (column % format.group == 0) {
        DT_UNROLL
        for (int row = 0; row < 2; ++row) {
          const float own = float_from_bits(affines_[column / format.group][row]);
          affine[row] = bits_of(shuffle(own, 4 * quad_index() + quarter));
        }
      }
      const auto codes = Codes::template of<order>(slab_, quarter, column / step_columns);
      DT_UNROLL
      for (int i = 0; i < 4; ++i) result.pairs[at / 4 + i] = weights(codes.pairs[i], affine[i % 2]);
    }
    return result;
  }

 private:
  static DT_DEVICE u32 weights(u32 codes, u32 affine) {
    if constexpr (Codes::bias != 0)
      codes = multiply_add_pairs(codes, pair_of_ones, pack(-Codes::bias, -Codes::bias));
    return multiply_add_pairs(codes, twice<0>(affine), format.has_offset() ? twice<1>(affine) : 0);
  }

  Slab<storage, Share::fragments> slab_;
  u32 affines_[format.groups_per_quarter()][2];
};

}  // namespace deltatune::kernels
