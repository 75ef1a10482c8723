// The layout that the common quantised types are given on the card, so that one warp loads 16 rows by 256
// columns, a slab, in a few wide reads and finds each weight in the lane that a tensor core wants it in.
//
// Every weight is scale (code - centre) + offset, where a group of 16 or 32 columns shares scale and offset.
// A slab has four quarters of 64 columns, and a quarter four steps of 16. Lanes 4 p to 4 p + 3, a quad, hold
// rows 2 p and 2 p + 1. In each step, member m of the quad has columns 2 m, 2 m + 1, 2 m + 8 and 2 m + 9.
// What a lane has of one quarter is a piece. Member m also has the scales of quarter m.
//
// A matrix is its bands of 16 rows in turn, each from left to right. For SwiGLU, gate and up rows are
// interleaved.
#pragma once

#include "kernels/common/types.hpp"
#include "kernels/weights/types.hpp"

namespace deltatune::kernels {

constexpr int slab_rows = 16;
constexpr int slab_columns = 256;
constexpr int quarters = 4;
constexpr int quarter_columns = slab_columns / quarters;
constexpr int step_columns = 16;
constexpr int steps_per_quarter = quarter_columns / step_columns;

struct SlabFormat {
  int stored_bits = 0;  ///< 0: the type has no slabs.
  int group = 32;
  bool has_row_scale = true;  ///< A group's scale is a byte times the row's F16, and not an F16 itself.
  bool has_offset = false;
  bool has_table = false;  ///< A stored code is an index into iq4_values.

  /// Codes of eight bits are signed. Shorter ones count up from 0.
  [[nodiscard]] constexpr bool is_signed() const { return stored_bits == 8 || has_table; }
  [[nodiscard]] constexpr int centre() const { return is_signed() ? 0 : 1 << (stored_bits - 1); }
  [[nodiscard]] constexpr int groups_per_quarter() const { return quarter_columns / group; }
  [[nodiscard]] constexpr int steps_per_group() const { return group / step_columns; }

  /// Words per piece. The fifth and sixth bits are stored apart from the first four.
  [[nodiscard]] constexpr int low_words() const { return stored_bits == 8 ? 8 : 4; }
  [[nodiscard]] constexpr int high_words() const { return stored_bits - low_words(); }

  /// Byte offsets in a slab. Neighbouring lanes have neighbouring addresses, so loads coalesce.
  [[nodiscard]] constexpr int low(int quarter, int word, int lane) const {
    return ((quarter * low_words() + word) * warp_size + 4 * lane) * 4;
  }
  [[nodiscard]] constexpr int high(int quarter, int lane) const {
    return low(quarters, 0, 0) + (quarter * warp_size + lane) * high_words() * 4;
  }
  [[nodiscard]] constexpr int group_scales(int lane) const { return high(quarters, 0) + lane * 8; }
  [[nodiscard]] constexpr int row_scales(int quad) const { return group_scales(warp_size) + quad * 8; }
  [[nodiscard]] constexpr int bytes() const { return row_scales(has_row_scale ? warp_size / 4 : 0); }
};

constexpr SlabFormat slab_format(WeightType type) {
  // clang-format off
  switch (type) {
    case WeightType::q4_0: return {.stored_bits = 4, .has_row_scale = false};
    case WeightType::q4_k: return {.stored_bits = 4, .has_offset = true};
    case WeightType::q5_k: return {.stored_bits = 5, .has_offset = true};
    case WeightType::q6_k: return {.stored_bits = 6, .group = 16};
    case WeightType::q8_0: return {.stored_bits = 8, .has_row_scale = false};
    case WeightType::iq4_xs: return {.stored_bits = 4, .has_table = true};
    default: return {};
  }
  // clang-format on
}

}  // namespace deltatune::kernels
