// The codec of the types that store a code for each weight. A piece has a word for each bit of a code, and
// the four codes of a step and a row lie in the four bytes of one word, so a shift and a mask unpack them.
//
//   2, 4, 8 bits  The fields of a byte follow each other.
//   5, 6 bits     As 4, with a plane of one or two further bits.
//   3 bits        As 4 for three steps. The fourth has a bit in the top of each of their nibbles.
//   tables        A step and a row have four neighbouring nibbles, which is what prmt wants.
#pragma once

#include "kernels/quant/codec.cuh"

namespace deltatune::kernels {

/// A part of a slab with `words` for each piece. A lane's words lie in runs of `width`, and neighbouring
/// lanes' runs side by side, so that loads coalesce.
template <int start, int words, int width, Share share>
class Plane {
 public:
  static constexpr int end = start + quarters * warp_size * words * 4;

  /// For fragments, one load may bring the next pieces too.
  DT_DEVICE void load(const u8* slab, int quarter, int piece) {
    constexpr bool own = share != Share::columns;
    constexpr int count = share == Share::fragments ? width : smaller(larger(words, 1), width);
    // Address each piece as the first plus a constant, which the compiler does not find by itself.
    const u8* first = slab + offset(quarter * words, own ? lane_index() : 4 * quad_index());
    DT_UNROLL
    for (int word = 0; word < words; word += count) {
      if (piece * words % count != 0) continue;
      stream_words<count>(words_ + piece * words + word,
                          first + (offset((own ? piece * words : 0) + word, own ? 0 : piece) - start));
    }
  }

  [[nodiscard]] DT_DEVICE u32 at(int piece, int word) const { return words_[piece * words + word]; }

  static DT_DEVICE void write(u8* slab, int quarter, const u32* piece) {
    DT_UNROLL
    for (int word = 0; word < words; ++word)
      *words_at(slab, offset(quarter * words + word, lane_index())) = piece[word];
  }

 private:
  static constexpr int offset(int word, int lane) {
    return start + ((word & -width) * warp_size + lane * width + (word & (width - 1))) * 4;
  }

  u32 words_[larger(1, share == Share::piece ? words : quarters * words)];
};

template <Storage storage, Share share>
class BitPlanes {
  static constexpr SlabFormat format = storage.format();
  static constexpr int pieces = share == Share::piece ? 1 : 4;
  static constexpr bool has_table = format.codes == CodeKind::iq4 || format.codes == CodeKind::e2m1;

  /// A piece's words are in two planes, as no load has three, five or six.
  static constexpr int low_words = format.stored_bits == 8 ? 8 : format.stored_bits >= 4 ? 4 : 2;
  static constexpr int high_words = format.stored_bits - low_words;
  using Low = Plane<0, low_words, 4, share>;
  using High = Plane<Low::end, high_words, format.stored_bits == 3 ? 4 : larger(high_words, 1), share>;

 public:
  DT_DEVICE void load(const u8* slab, int quarter) {
    DT_UNROLL
    for (int piece = 0; piece < pieces; ++piece) {
      low_.load(slab, quarter, piece);
      high_.load(slab, quarter, piece);
    }
  }

  [[nodiscard]] DT_DEVICE u32 codes(int piece, int step, int row) const {
    const auto low = [&](int word) { return low_.at(piece, word); };
    if constexpr (format.stored_bits == 8) {
      return low(2 * step + row);
    } else if constexpr (has_table) {
      return look_up(low(step) >> 16 * row);
    } else if constexpr (format.stored_bits == 2) {
      return low(step / 2) >> 2 * (step % 2 * 2 + row) & in_every_byte(3);
    } else if constexpr (format.stored_bits == 3) {
      const u32 fourth = (low(0) >> 3 & in_every_byte(0x11)) | (low(1) >> 2 & in_every_byte(0x22)) |
                         (high_.at(piece, 0) >> 1 & in_every_byte(0x44));
      return (step < 2    ? low(step % 2)
              : step == 2 ? high_.at(piece, 0)
                          : fourth) >>
                 4 * row &
             in_every_byte(7);
    } else if constexpr (format.stored_bits == 4) {
      return low(step) >> 4 * row & in_every_byte(0xf);
    } else {
      const int place = (2 * step + row) * high_words;
      const u32 plane = high_.at(piece, place / 8);
      const u32 in_place = place % 8 > 4 ? plane >> (place % 8 - 4) : plane << (4 - place % 8);
      return (low(step) >> 4 * row & in_every_byte(0xf)) |
             (in_place & in_every_byte((16 << high_words) - 16));
    }
  }

  static DT_DEVICE void pack(u8* slab, int quarter, const SourceRow<storage> (&rows)[2]) {
    u32 piece[format.stored_bits] = {};
    DT_UNROLL
    for (int i = 0; i < 8 * steps_per_quarter; ++i) {
      const int step = i / 8, row = i / 4 % 2;
      const int column =
          quarter * quarter_columns + step * step_columns + format.column(member_index(), i % 4);
      put(piece, step, row, i % 4, rows[row].code(column));
    }
    Low::write(slab, quarter, piece);
    High::write(slab, quarter, piece + low_words);
  }

 private:
  /// The inverse of `codes`, for the step's `i`th code.
  static DT_DEVICE void put(u32* piece, int step, int row, int i, u32 code) {
    if constexpr (format.stored_bits == 8) {
      piece[2 * step + row] |= code << 8 * i;
    } else if constexpr (has_table) {
      piece[step] |= code << (16 * row + 4 * i);
    } else if constexpr (format.stored_bits == 2) {
      piece[step / 2] |= code << (8 * i + 2 * (step % 2 * 2 + row));
    } else if constexpr (format.stored_bits == 3) {
      DT_UNROLL
      for (int word = 0; word < 3; ++word)
        piece[word] |= (step == 3 ? field<1>(code, word) << 3 : step == word ? code : 0) << (8 * i + 4 * row);
    } else {
      piece[step] |= (code & 0xf) << (8 * i + 4 * row);
      const int place = (2 * step + row) * high_words;
      if constexpr (high_words > 0) piece[4 + place / 8] |= code >> 4 << (8 * i + place % 8);
    }
  }

  static constexpr u32 table_word(int first) {
    const auto& values = format.codes == CodeKind::iq4 ? iq4_values : doubled_e2m1_values;
    u32 word = 0;
    for (int i = 0; i < 4; ++i) word |= u32{static_cast<u8>(values[first + i] + format.centre())} << 8 * i;
    return word;
  }

  /// Looks four nibbles up. prmt selects among eight bytes, so bit 3 chooses between two of them.
  static DT_DEVICE u32 look_up(u32 nibbles) {
    constexpr u32 table[4] = {table_word(0), table_word(4), table_word(8), table_word(12)};
    return pick_bytes(pick_bytes(table[0], table[1], nibbles), pick_bytes(table[2], table[3], nibbles),
                      0x3210 | (nibbles >> 1 & 0x4444));
  }

  Low low_;
  High high_;
};

}  // namespace deltatune::kernels
