// Repacks GGUF blocks into slabs while a model loads. A thread block takes a slab, and a thread one piece.
// Grid: slabs of a band, bands.
#pragma once

#include "kernels/quant/launch.hpp"
#include "kernels/quant/slab.cuh"
#include "kernels/weights/grouped_blocks.hpp"

namespace deltatune::kernels {

/// One row of a slab, in the file's blocks.
template <Storage storage>
struct SlabSource {
  static constexpr SlabFormat format = storage.format();
  static constexpr int block_weights = block_size(storage.type()).weights;

  const Block<storage.type()>* blocks;

  [[nodiscard]] DT_DEVICE u32 code(u32 column) const {
    return blocks[column / block_weights].code(column % block_weights);
  }

  [[nodiscard]] DT_DEVICE u32 group_scales(int quarter) const {
    u32 word = 0;
    for (int i = 0; i < format.groups_per_quarter(); ++i) {
      const int group = quarter * format.groups_per_quarter() + i;
      if constexpr (format.has_row_scale) {
        word |= (blocks->group_scale(group) & 0xffU) << 8 * i;
        if constexpr (format.has_offset) word |= blocks->group_min(group) << 8 * (2 + i);
      } else {
        word |= u32{blocks[group].scale.bits} << 16 * i;
      }
    }
    return word;
  }

  [[nodiscard]] DT_DEVICE u32 row_scales() const {
    if constexpr (format.has_offset) {
      return blocks->scale.bits | u32{blocks->min_scale.bits} << 16;
    } else {
      return blocks->scale.bits;
    }
  }
};

/// The inverse of Slab::codes, for the step's `i`th code.
template <SlabFormat format>
DT_DEVICE void put_code(u32* piece, int step, int row, int i, u32 code) {
  if constexpr (format.stored_bits == 8) {
    piece[2 * step + row] |= code << 8 * i;
  } else {
    piece[step] |= (code & 0xf) << (format.has_table ? 16 * row + 4 * i : 8 * i + 4 * row);
    const int place = (2 * step + row) * format.high_words();
    if constexpr (format.high_words() > 0) piece[4 + place / 8] |= code >> 4 << (8 * i + place % 8);
  }
}

template <Repack config>
DT_DEVICE void run(const Repack::Params& params) {
  using Source = SlabSource<config.storage>;
  constexpr SlabFormat format = Source::format;
  const int quarter = warp_index();
  const int lane = lane_index();
  u8* const slab = params.slabs + (i64{block_y()} * blocks_in_x() + block_x()) * format.bytes();
  const auto word_at = [&](int offset, int word) -> u32& {
    return reinterpret_cast<u32*>(slab + offset)[word];
  };
  wait_for_previous_kernel();
  release_next_kernel();

  u32 piece[format.stored_bits] = {};
  DT_UNROLL
  for (int row = 0; row < 2; ++row) {
    const i64 matrix_row = block_y() * slab_rows + 2 * quad_index() + row;
    const Source source{reinterpret_cast<const Block<config.storage.type()>*>(params.blocks) +
                        (matrix_row * blocks_in_x() + block_x()) * (slab_columns / Source::block_weights)};
    DT_UNROLL
    for (int i = 0; i < 4 * steps_per_quarter; ++i) {
      const int column = quarter * quarter_columns + i / 2 * 8 + 2 * member_index() + i % 2;
      put_code<format>(piece, i / 4, row, i % 4, source.code(column));
    }
    if (member_index() == quarter) word_at(format.group_scales(lane), row) = source.group_scales(quarter);
    if (format.has_row_scale && quarter == 0 && member_index() == 0)
      word_at(format.row_scales(quad_index()), row) = source.row_scales();
  }
  DT_UNROLL
  for (int word = 0; word < format.stored_bits; ++word) {
    const bool is_low = word < format.low_words();
    word_at(is_low ? format.low(quarter, word / 4 * 4, lane) : format.high(quarter, lane), word % 4) =
        piece[word];
  }
}

}  // namespace deltatune::kernels
