// Repacks a file's blocks into slabs while a model loads. A thread block takes a slab, and a thread one
// piece. Grid: slabs of a band, bands.
#pragma once

#include "kernels/quant/launch.hpp"
#include "kernels/quant/slab.cuh"

namespace deltatune::kernels {

template <Repack config>
DT_DEVICE void run(const Repack::Params& params) {
  using Row = SourceRow<config.storage>;
  const auto row = [&](int which) {
    const i64 matrix_row = block_y() * slab_rows + 2 * quad_index() + which;
    return Row{reinterpret_cast<const Block<config.storage.type()>*>(params.blocks) +
               (matrix_row * blocks_in_x() + block_x()) * (slab_columns / Row::block_weights)};
  };
  const Row rows[2] = {row(0), row(1)};
  const int quarter = warp_index();
  u8* const slab =
      params.slabs + (i64{block_y()} * blocks_in_x() + block_x()) * config.storage.format().bytes();
  wait_for_previous_kernel();
  release_next_kernel();

  Codec<config.storage, Share::fragments>::pack(slab, quarter, rows);
  if (quarter == 0) SlabScales<config.storage>::pack(slab, rows);
}

}  // namespace deltatune::kernels
