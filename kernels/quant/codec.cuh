// What the codecs share. A codec holds a lane's part of a slab's codes. It has
//   load(slab, quarter)        which fills it from global or shared memory, starting at that quarter,
//   codes(piece, step, row)    which gives the piece's four codes of a step and a row, a byte each, and
//   pack(slab, quarter, rows)  which writes a lane's piece of that quarter from the file's blocks.
#pragma once

#include "kernels/common/storage.hpp"
#include "kernels/tiles/vector.cuh"
#include "kernels/weights/blocks.hpp"

namespace deltatune::kernels {

DT_DEVICE int quad_index() { return lane_index() / 4; }
DT_DEVICE int member_index() { return lane_index() % 4; }

constexpr u32 in_every_byte(u32 byte) { return byte * 0x01010101U; }

/// Which pieces a lane takes.
enum class Share {
  fragments,  ///< The lane's own piece of each quarter, for tensor cores.
  columns,    ///< All its quad's pieces of the quarter whose scales it has: 64 neighbouring columns.
  piece,      ///< Its own piece of one quarter, for a loop over quarters that is not unrolled.
};

/// One row of a slab, in the file's blocks.
template <Storage storage>
struct SourceRow {
  static constexpr int block_weights = block_size(storage.type()).weights;

  const Block<storage.type()>* blocks;

  [[nodiscard]] DT_DEVICE const auto& block(int column) const { return blocks[column / block_weights]; }
  [[nodiscard]] DT_DEVICE u32 code(int column) const { return block(column).code(column % block_weights); }
};

DT_DEVICE u32* words_at(u8* slab, int offset) { return reinterpret_cast<u32*>(slab + offset); }

}  // namespace deltatune::kernels
