// The scales and offsets of a slab's groups. A lane has those of its two rows in one quarter. Where they take
// less than a word a row, neighbouring members load the same words. The F16s of the rows come last.
#pragma once

#include "kernels/quant/codec.cuh"

namespace deltatune::kernels {

struct Affine {
  float scale, offset;
};

/// FP8 codes are used divided by this, which is what their bits mean in F16.
constexpr float e4m3_unit = 256;

template <Storage storage>
class SlabScales {
  static constexpr SlabFormat format = storage.format();
  static constexpr ScaleKind kind = format.scales;
  static constexpr int row_words = ceil_div(format.scale_bits(), 32);
  static constexpr int sharers = ceil_div(32, format.scale_bits());

 public:
  DT_DEVICE void load(const u8* slab) {
    stream_words<2 * row_words>(groups_, slab + groups_offset());
    if constexpr (format.row_scale_words() > 0)
      stream_words<format.row_scale_words()>(rows_, slab + rows_offset());
  }

  [[nodiscard]] DT_DEVICE Affine affine(int row, int group) const {
    const u32 word = groups_[row] >> member_index() % sharers * format.scale_bits();
    if constexpr (kind == ScaleKind::f16) {
      return {unpack_f16(word >> 16 * group).x, 0};
    } else if constexpr (kind == ScaleKind::f16_and_offset) {
      const Float2 both = unpack_f16(groups_[2 * row + group]);
      return {both.x, format.centre() * both.x + both.y};
    } else if constexpr (kind == ScaleKind::exponent) {
      return {0.5F * float_from_bits(field<8>(word, group) << 23), 0};
    } else if constexpr (kind == ScaleKind::f32) {
      return {e4m3_unit * float_from_bits(groups_[row]), 0};
    } else if constexpr (kind == ScaleKind::odd_nibble) {
      const float of_row = unpack_f16(rows_[0] >> 16 * row).x * Block<storage.type()>::unit;
      return {of_row * odd(field<4>(word, group)), 0};
    } else if constexpr (kind == ScaleKind::nibble_and_minimum) {
      const Float2 factors = unpack_f16(rows_[row]);
      const auto nibble = [&](int which) {
        return static_cast<u8>((word >> 4 * which & in_every_byte(0xf)) >> 8 * group);
      };
      const float scale = factors.x * nibble(0);
      return {scale, format.centre() * scale - factors.y * nibble(1)};
    } else {
      const auto byte = [&](int i) { return static_cast<signed char>(word >> 8 * i); };
      const Float2 factors = unpack_f16(rows_[row]);
      const float scale = factors.x * byte(group);
      return {scale, format.has_offset() ? format.centre() * scale - factors.y * byte(2 + group) : 0};
    }
  }

  /// One warp writes all of a slab's scales.
  static DT_DEVICE void pack(u8* slab, const SourceRow<storage> (&rows)[2]) {
    for (int row = 0; row < 2; ++row) {
      if (member_index() % sharers == 0) {
        u64 bits = 0;
        for (int i = 0; i < sharers; ++i)
          bits |= of_quarter(rows[row], member_index() + i) << i * format.scale_bits();
        for (int i = 0; i < row_words; ++i)
          words_at(slab, groups_offset())[row * row_words + i] = static_cast<u32>(bits >> 32 * i);
      }
    }
    if (member_index() != 0) return;
    u32* const of_rows = words_at(slab, rows_offset());
    if constexpr (kind == ScaleKind::odd_nibble) {
      *of_rows = pair_of(rows[0].blocks->block_scale(), rows[1].blocks->block_scale());
    } else if constexpr (kind == ScaleKind::byte) {
      for (int row = 0; row < 2; ++row) of_rows[row] = rows[row].blocks->scale.bits;
    } else if constexpr (format.row_scale_words() > 0) {
      for (int row = 0; row < 2; ++row)
        of_rows[row] = pair_of(rows[row].blocks->scale, rows[row].blocks->min_scale);
    }
  }

 private:
  static DT_DEVICE int groups_offset() { return format.group_scales_offset(lane_index()); }
  static DT_DEVICE int rows_offset() {
    return format.code_bytes() + format.group_scale_bytes() + quad_index() * format.row_scale_words() * 4;
  }

  static constexpr u32 pair_of(F16 first, F16 second) { return first.bits | u32{second.bits} << 16; }

  /// The inverse of `affine`: a row's `scale_bits` in that quarter.
  static DT_DEVICE u64 of_quarter(const SourceRow<storage>& row, int quarter) {
    u64 bits = 0;
    for (int i = 0; i < format.groups_per_quarter(); ++i) {
      const int group = quarter * format.groups_per_quarter() + i;
      const auto& block = row.block(group * format.group);
      if constexpr (kind == ScaleKind::f16) {
        bits |= u64{block.scale.bits} << 16 * i;
      } else if constexpr (kind == ScaleKind::f16_and_offset) {
        bits |= u64{pair_of(block.scale, block.offset)} << 32 * i;
      } else if constexpr (kind == ScaleKind::exponent) {
        bits |= u64{block.exponent} << 8 * i;
      } else if constexpr (kind == ScaleKind::f32) {
        bits = field<16>(bits_of(block.scale), quarter % 2);
      } else if constexpr (kind == ScaleKind::odd_nibble) {
        bits |= block.group_scale(group) << 4 * i;
      } else if constexpr (kind == ScaleKind::nibble_and_minimum) {
        bits |= u64{block.groups[group]} << 8 * i;
      } else {
        bits |= (block.group_scale(group) & 0xffU) << 8 * i;
        if constexpr (format.has_offset()) bits |= block.group_min(group) << 8 * (2 + i);
      }
    }
    return bits;
  }

  u32 groups_[2 * row_words];
  u32 rows_[2] = {};
};

}  // namespace deltatune::kernels
