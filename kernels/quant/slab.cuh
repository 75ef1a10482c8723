// A lane's share of a slab, and how it becomes codes and scales. slab_format.hpp has the layout.
#pragma once

#include "kernels/common/storage.hpp"
#include "kernels/tiles/vector.cuh"
#include "kernels/weights/simple_blocks.hpp"

namespace deltatune::kernels {

DT_DEVICE int quad_index() { return lane_index() / 4; }
DT_DEVICE int member_index() { return lane_index() % 4; }

constexpr u32 in_every_byte(u32 byte) { return byte * 0x01010101U; }

constexpr u32 iq4_word(int first) {
  u32 word = 0;
  for (int i = 0; i < 4; ++i) word |= u32{static_cast<u8>(iq4_values[first + i])} << 8 * i;
  return word;
}

/// Which four pieces a lane takes.
enum class Share {
  fragments,  ///< The lane's own piece of each quarter, for tensor cores.
  columns,    ///< All its quad's pieces of the quarter whose scales it has: 64 neighbouring columns.
};

struct Affine {
  float scale, offset;
};

template <Storage storage, Share share>
class Slab {
 public:
  static constexpr SlabFormat format = storage.format();

  /// From global or shared memory.
  static DT_DEVICE Slab at(const u8* bytes) {
    Slab slab;
    // Address each piece as the first plus a constant, which the compiler does not find by itself.
    constexpr bool own = share == Share::fragments;
    const int quarter = own ? 0 : member_index();
    const int lane = own ? lane_index() : 4 * quad_index();
    const u8* low = bytes + format.low(quarter, 0, lane);
    const u8* high = bytes + format.high(quarter, lane);
    DT_UNROLL
    for (int piece = 0; piece < quarters; ++piece) {
      DT_UNROLL
      for (int word = 0; word < format.low_words(); word += 4)
        stream_words<4>(slab.words_[piece] + word, low + format.low(own ? piece : 0, word, own ? 0 : piece));
      if constexpr (format.high_words() > 0)
        stream_words<format.high_words()>(
            slab.words_[piece] + 4,
            high + (format.high(own ? piece : 0, own ? 0 : piece) - format.high(0, 0)));
    }
    stream_words<2>(slab.group_scales_, bytes + format.group_scales(lane_index()));
    if constexpr (format.has_row_scale)
      stream_words<2>(slab.row_scales_, bytes + format.row_scales(quad_index()));
    return slab;
  }

  /// The piece's four codes of one step, in one of the lane's two rows, a byte each.
  [[nodiscard]] DT_DEVICE u32 codes(int piece, int step, int row) const {
    const u32* words = words_[piece];
    if constexpr (format.stored_bits == 8) {
      return words[2 * step + row];
    } else if constexpr (format.has_table) {
      return look_up(words[step] >> 16 * row);
    } else if constexpr (format.high_words() == 0) {
      return words[step] >> 4 * row & in_every_byte(0xf);
    } else {
      constexpr int bits = format.high_words();
      const int place = (2 * step + row) * bits;
      const u32 high = words[4 + place / 8];
      const u32 in_place = place % 8 > 4 ? high >> (place % 8 - 4) : high << (4 - place % 8);
      return (words[step] >> 4 * row & in_every_byte(0xf)) | (in_place & in_every_byte((16 << bits) - 16));
    }
  }

  /// The same minus the centre, as int8.
  [[nodiscard]] DT_DEVICE u32 signed_codes(int piece, int step, int row) const {
    if constexpr (format.is_signed()) return codes(piece, step, row);
    return (codes(piece, step, row) + in_every_byte(128 - format.centre())) ^ in_every_byte(128);
  }

  /// The scale and offset of a group in the quarter whose scales this lane has.
  [[nodiscard]] DT_DEVICE Affine affine(int row, int group) const {
    if constexpr (!format.has_row_scale) {
      return {unpack_f16(group_scales_[row] >> 16 * group).x, 0};
    } else {
      const auto byte = [&](int i) { return static_cast<signed char>(group_scales_[row] >> 8 * i); };
      const Float2 factors = unpack_f16(row_scales_[row]);
      const float scale = factors.x * byte(group);
      return {scale, format.has_offset ? format.centre() * scale - factors.y * byte(2 + group) : 0};
    }
  }

  /// Dequantizes eight neighbouring weights of the lane's 64.
  [[nodiscard]] DT_DEVICE Vector weights(int row, int column) const {
    static_assert(share == Share::columns);
    // A code that is put in the low byte of 2^23 adds to it, which is cheaper than a conversion.
    constexpr float base = 8388608;
    constexpr float zero = base + (format.is_signed() ? 128 : format.centre());
    const Affine group = affine(row, column / format.group);
    return vector_of([&](int i) {
      const u32 four = codes(i / 2, column / step_columns, row) ^ in_every_byte(format.is_signed() ? 128 : 0);
      const float code =
          float_from_bits(pick_bytes(four, bits_of(base), 0x7650 + column / 8 % 2 * 2 + i % 2));
      return (code - zero) * group.scale + group.offset;
    });
  }

 private:
  /// Looks four nibbles up in iq4_values. prmt selects among eight bytes, so bit 3 chooses between two of
  /// them.
  static DT_DEVICE u32 look_up(u32 nibbles) {
    constexpr u32 table[4] = {iq4_word(0), iq4_word(4), iq4_word(8), iq4_word(12)};
    return pick_bytes(pick_bytes(table[0], table[1], nibbles), pick_bytes(table[2], table[3], nibbles),
                      0x3210 | (nibbles >> 1 & 0x4444));
  }

  u32 words_[quarters][format.stored_bits];
  u32 group_scales_[2];
  u32 row_scales_[2] = {};
};

}  // namespace deltatune::kernels
