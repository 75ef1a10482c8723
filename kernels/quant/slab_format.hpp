// The layout that quantised weights are given on the card, so that one warp loads 16 rows by 256 columns, a
// slab, in a few wide reads and finds each weight in the lane that a tensor core wants it in.
//
// Every weight is scale (code - centre) + offset, where a group of 16 or 32 columns shares scale and offset.
// A slab has four quarters of 64 columns, and a quarter four steps of 16. Lanes 4 p to 4 p + 3, a quad, hold
// rows 2 p and 2 p + 1. In each step, a member of the quad has four columns: see `step_column`. What a lane
// has of one quarter is a piece. Member m also has the scales of quarter m.
//
// A slab is its codes (bit_planes.cuh, codebook.cuh or fp8_codes.cuh), and then its scales (scales.cuh). A
// matrix is its bands of 16 rows in turn, each from left to right. For SwiGLU, gate and up rows are
// interleaved.
#pragma once

#include "kernels/common/types.hpp"
#include "kernels/weights/types.hpp"

namespace deltatune::kernels {

constexpr int slab_rows = 16;
constexpr int slab_columns = 256;
constexpr int slab_weights = slab_rows * slab_columns;
constexpr int quarters = 4;
constexpr int quarter_columns = slab_columns / quarters;
constexpr int step_columns = 16;
constexpr int steps_per_quarter = quarter_columns / step_columns;

/// The column of a member's `i`th code in a step. Bit planes have the order of an MMA's A operand. A codebook
/// gives four neighbours at a time; a dot product does not mind, if its other operand has that order too.
constexpr int step_column(bool in_fours, int member, int i) {
  return in_fours ? member % 2 * 8 + member / 2 * 4 + i : i / 2 * 8 + 2 * member + i % 2;
}

/// What the stored bits stand for.
enum class CodeKind {
  counted,         ///< The code itself, from 0 up.
  int8,            ///< A signed code.
  iq4,             ///< An index into iq4_values.
  e2m1,            ///< An index into doubled_e2m1_values.
  e4m3,            ///< An FP8 number.
  signed_points,   ///< An index into a codebook of magnitudes. Each weight also has a sign bit.
  shifted_points,  ///< An index into a codebook. Its top bit moves the whole point down.
};

/// What a group has. Bytes and nibbles multiply an F16 of the row, and minima a second one.
enum class ScaleKind {
  f16,
  f16_and_offset,
  byte,
  byte_and_minimum,
  nibble_and_minimum,
  odd_nibble,  ///< n stands for 2 n + 1.
  exponent,
  f32,  ///< One for two quarters.
};

struct SlabFormat {
  CodeKind codes = CodeKind::counted;
  int stored_bits = 0;  ///< Of a weight, or of a codebook's index. 0: the type has no slabs.
  ScaleKind scales = ScaleKind::f16;
  int group = 32;
  int point_weights = 0;  ///< 0: there is no codebook.

  [[nodiscard]] constexpr bool has_codebook() const { return point_weights > 0; }
  [[nodiscard]] constexpr bool has_integer_codes() const { return codes != CodeKind::e4m3; }
  [[nodiscard]] constexpr bool is_signed() const { return codes == CodeKind::int8 || codes == CodeKind::iq4; }
  [[nodiscard]] constexpr int centre() const {
    if (codes == CodeKind::counted) return 1 << (stored_bits - 1);
    return has_codebook() ? 64 : codes == CodeKind::e2m1 ? 16 : 0;
  }
  [[nodiscard]] constexpr bool has_offset() const {
    return scales == ScaleKind::f16_and_offset || scales == ScaleKind::byte_and_minimum ||
           scales == ScaleKind::nibble_and_minimum;
  }
  [[nodiscard]] constexpr int groups_per_quarter() const { return quarter_columns / group; }
  [[nodiscard]] constexpr int steps_per_group() const { return group / step_columns; }
  [[nodiscard]] constexpr int column(int member, int i) const {
    return step_column(has_codebook(), member, i);
  }

  /// The codebook in shared memory: a byte for each weight of each point.
  [[nodiscard]] constexpr int codebook_bytes() const {
    return point_weights << (codes == CodeKind::shifted_points ? stored_bits - 1 : stored_bits);
  }

  /// The group scales of one row in one quarter.
  [[nodiscard]] constexpr int scale_bits() const {
    if (scales == ScaleKind::odd_nibble) return 4 * groups_per_quarter();
    if (scales == ScaleKind::exponent || scales == ScaleKind::f32) return 16;
    return scales == ScaleKind::f16_and_offset ? 64 : 32;
  }

  /// The F16s of a quad's two rows. The smallest types cannot spare a word for each.
  [[nodiscard]] constexpr int row_scale_words() const {
    if (scales == ScaleKind::odd_nibble) return 1;
    const bool are_factors = scales == ScaleKind::byte || scales == ScaleKind::byte_and_minimum ||
                             scales == ScaleKind::nibble_and_minimum;
    return are_factors ? 2 : 0;
  }

  [[nodiscard]] constexpr int code_bytes() const {
    return (slab_weights / larger(point_weights, 1) * stored_bits +
            (codes == CodeKind::signed_points ? slab_weights : 0)) /
           8;
  }
  /// Where a lane's group scales start. Those of less than a word a row are shared by neighbouring members.
  [[nodiscard]] constexpr int group_scales_offset(int lane) const {
    return code_bytes() + lane / ceil_div(32, scale_bits()) * ceil_div(scale_bits(), 32) * 8;
  }
  [[nodiscard]] constexpr int group_scale_bytes() const { return slab_rows * quarters * scale_bits() / 8; }
  [[nodiscard]] constexpr int bytes() const {
    return code_bytes() + group_scale_bytes() + slab_rows / 2 * row_scale_words() * 4;
  }

  /// Less than four bits a weight.
  [[nodiscard]] constexpr bool is_small() const { return bytes() < slab_weights / 2; }

  /// The registers that a lane's share of a slab takes, at most.
  [[nodiscard]] constexpr int lane_words() const {
    return (has_codebook() ? stored_bits + 4 : quarters * stored_bits) + 4;
  }
};

constexpr SlabFormat slab_format(WeightType type) {
  using enum CodeKind;
  using Scale = ScaleKind;
  // clang-format off
  switch (type) {
    //                                codes           bits scales                    group point
    case WeightType::q2_k:    return {counted,        2,  Scale::nibble_and_minimum, 16};
    case WeightType::q3_k:    return {counted,        3,  Scale::byte,               16};
    case WeightType::q4_0:    return {counted,        4,  Scale::f16,                32};
    case WeightType::q4_1:    return {counted,        4,  Scale::f16_and_offset,     32};
    case WeightType::q4_k:    return {counted,        4,  Scale::byte_and_minimum,   32};
    case WeightType::q5_0:    return {counted,        5,  Scale::f16,                32};
    case WeightType::q5_1:    return {counted,        5,  Scale::f16_and_offset,     32};
    case WeightType::q5_k:    return {counted,        5,  Scale::byte_and_minimum,   32};
    case WeightType::q6_k:    return {counted,        6,  Scale::byte,               16};
    case WeightType::q8_0:    return {int8,           8,  Scale::f16,                32};
    case WeightType::iq4_nl:  return {iq4,            4,  Scale::f16,                32};
    case WeightType::iq4_xs:  return {iq4,            4,  Scale::byte,               32};
    case WeightType::mxfp4:   return {e2m1,           4,  Scale::exponent,           32};
    case WeightType::fp8:     return {e4m3,           8,  Scale::f32,                32};
    case WeightType::iq1_s:   return {shifted_points, 12, Scale::odd_nibble,         32,   8};
    case WeightType::iq1_m:   return {shifted_points, 12, Scale::odd_nibble,         16,   8};
    case WeightType::iq2_xxs: return {signed_points,  8,  Scale::odd_nibble,         32,   8};
    case WeightType::iq2_xs:  return {signed_points,  9,  Scale::odd_nibble,         16,   8};
    case WeightType::iq2_s:   return {signed_points,  10, Scale::odd_nibble,         16,   8};
    case WeightType::iq3_xxs: return {signed_points,  8,  Scale::odd_nibble,         32,   4};
    case WeightType::iq3_s:   return {signed_points,  9,  Scale::odd_nibble,         32,   4};
    default:                  return {};
  }
  // clang-format on
}

}  // namespace deltatune::kernels
