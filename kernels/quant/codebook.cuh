// The codec of IQ1, IQ2 and IQ3, whose blocks hold indices of points in a codebook. The codebook is kept as
// codes, and one load from it gives a lane its four of a step and a row. Where a point has eight weights,
// members m and m + 2 have the same index, and each takes half.
//
// A piece has eight indices. Their low bytes fill two words. Their further bits, if any, are fields in the
// bytes of other words, in the same order. Then come the signs: a word a piece, with a byte for each column.
#pragma once

#include "kernels/quant/codec.cuh"

namespace deltatune::kernels {

/// IQ1's points are stored moved up, and `codes` moves them down.
template <Storage storage>
struct alignas(16) CodebookTable {
  static constexpr SlabFormat format = storage.format();

  u32 words[format.codebook_bytes() / 4] = {};

  constexpr CodebookTable() {
    constexpr int zero = format.centre() + (format.codes == CodeKind::shifted_points ? 1 : 0);
    for (u32 word = 0; word < format.codebook_bytes() / 4; ++word) {
      const auto code = [&](u32 i) -> u32 {
        return zero + Block<storage.type()>::level(4 * word / format.point_weights, 4 * word + i);
      };
      words[word] = code(0) | code(1) << 8 | code(2) << 16 | code(3) << 24;
    }
  }
};

template <Storage storage>
constexpr CodebookTable<storage> codebook_table;

/// Copies the type's codebook, if it has one, to the start of shared memory. The whole block takes part.
template <Storage storage, int threads>
DT_DEVICE void load_codebook() {
  if constexpr (storage.codebook_bytes() > 0) {
    for_each_vector<1, storage.codebook_bytes() / 2, threads>([](int, int at) {
      store(shared_at<Half>(0) + at,
            load_packed(reinterpret_cast<const Half*>(codebook_table<storage>.words) + at));
    });
    sync_block();
  }
}

/// Where a codebook is read. Shared memory is faster, but a block that decodes only a few slabs would spend
/// more on `load_codebook` than it saves.
enum class CodebookIn { global, shared };

template <Storage storage, Share share, CodebookIn memory>
class Codebook {
  static constexpr SlabFormat format = storage.format();
  static constexpr bool has_signs = format.codes == CodeKind::signed_points;
  static constexpr int high_bits = format.stored_bits - 8;

  /// The members of a quad, and the lanes of a warp, whose indices differ.
  static constexpr int quad_holders = step_columns / format.point_weights;
  static constexpr int holders = warp_size / 4 * quad_holders;

 public:
  DT_DEVICE void load(const u8* slab, int quarter) {
    if constexpr (share == Share::fragments) {
      const u8* first = slab + low(0, own_holder());
      stream_words<4>(low_, first);
      stream_words<4>(low_ + 4, first + low(2, 0));
      if constexpr (high_bits > 0) stream_words<high_bits>(high_, slab + high(0, own_holder()));
      if constexpr (has_signs) stream_words<4>(signs_, slab + lane_index() * 16 + signs(0, 0));
    } else {
      DT_UNROLL
      for (int piece = 0; piece < (share == Share::piece ? 1 : 4); ++piece) {
        if constexpr (has_signs)
          stream_words<1>(signs_ + piece, slab + signs(quarter, 4 * quad_index() + member_of(piece)));
        if (piece >= quad_holders) continue;
        const int holder = quad_index() * quad_holders + member_of(piece) % quad_holders;
        stream_words<2>(low_ + 2 * piece, slab + low(quarter, holder));
        if constexpr (high_bits > 0)
          stream_words<1>(high_ + piece, slab + high(2 * quarter * high_bits / 8, holder));
      }
      quarter_ = quarter;
    }
  }

  [[nodiscard]] DT_DEVICE u32 codes(int piece, int step, int row) const {
    constexpr bool by_quarter = share == Share::fragments;
    const int held = by_quarter ? piece : piece % quad_holders;
    const int byte = step % 2 * 2 + row;
    const u32 place = (2 * (by_quarter ? piece : quarter_) + step / 2) * high_bits;
    const u32 further = high_bits > 0 ? high_[by_quarter ? place / 8 : held] >> place % 8 : 0;
    const int half = member_of(piece) / quad_holders;
    const int offset = point_offset(low_[2 * held + step / 2], further, byte) + 4 * half;
    const u32 point = memory == CodebookIn::shared
                          ? *shared_at<u32>(offset)
                          : codebook_table<storage>.words[static_cast<u32>(offset) / 4];

    if constexpr (has_signs) {
      const u32 negative = pick_bytes_or_signs(signs_[piece] << (2 * step + row), 0, 0xba98);
      return minus_twice(point, point & negative & in_every_byte(format.centre() - 1));
    } else {
      return point - (pick_bytes_or_signs(further << 4, 0, 0x8888 + 0x1111 * byte) & in_every_byte(2));
    }
  }

  /// A word of further bits spans quarters, so the thread of quarter w writes the whole of word w.
  static DT_DEVICE void pack(u8* slab, int quarter, const SourceRow<storage> (&rows)[2]) {
    // The lane's indices count through the rows, then the steps, then the quarters.
    const auto column = [](int n) { return n / 2 * step_columns + format.column(member_index(), 0); };
    const auto block = [first = rows[0].blocks, second = rows[1].blocks](int n) {
      return n % 2 == 0 ? first : second;
    };
    const auto index = [&](int n) { return block(n)->index(column(n)); };
    const int holder = own_holder();
    if constexpr (has_signs) {
      u32 word = 0;
      for (int i = 0; i < 32; ++i)
        word |= block(i / 4)->sign(column(8 * quarter + i / 4) + i % 4) << (i % 4 * 8 + 7 - i / 4);
      *words_at(slab, signs(quarter, lane_index())) = word;
    }
    if (member_index() >= quad_holders) return;
    for (int n = 0; n < 8; ++n) slab[low(quarter, holder) + n] = static_cast<u8>(index(8 * quarter + n));
    if constexpr (high_bits > 0) {
      if (quarter >= high_bits) return;
      constexpr int per_word = 32 / high_bits;
      u32 word = 0;
      for (int n = 0; n < per_word; ++n)
        word |= index(quarter * per_word + n) >> 8 << (n % 4 * 8 + n / 4 * high_bits);
      *words_at(slab, high(quarter, holder)) = word;
    }
  }

 private:
  static DT_DEVICE int member_of(int piece) { return share == Share::columns ? piece : member_index(); }
  static DT_DEVICE int own_holder() {
    return holders == warp_size ? lane_index() : quad_index() * quad_holders + member_index() % quad_holders;
  }

  /// Where the point starts whose index is in that byte of `low` and of `further`.
  static DT_DEVICE int point_offset(u32 low, u32 further, int byte) {
    if constexpr (high_bits == 0) return static_cast<int>(byte_times(low, byte, format.point_weights));
    // The mask clears each byte's top bit, and repeating that gives the index its two zero bytes.
    constexpr u32 mask = in_every_byte(format.codebook_bytes() / format.point_weights / 256 - 1);
    return static_cast<int>(pick_bytes_or_signs(low, further & mask, 0xcc40 + 0x11 * byte)) *
           format.point_weights;
  }

  /// Byte offsets in a slab.
  static constexpr int low(int quarter, int holder) {
    return (quarter / 2 * holders + holder) * 16 + quarter % 2 * 8;
  }
  static constexpr int high(int word, int holder) {
    return low(quarters, 0) + (holder * high_bits + word) * 4;
  }
  static constexpr int signs(int quarter, int lane) {
    return high(0, holders) + (lane * quarters + quarter) * 4;
  }

  u32 low_[2 * quarters] = {};
  u32 high_[quarters] = {};
  u32 signs_[quarters] = {};
  int quarter_ = 0;
};

}  // namespace deltatune::kernels
