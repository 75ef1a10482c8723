// Dequantizes a matrix to Halves, for the 16-bit GEMMs. A warp takes 4096 weights.
#pragma once

#include "kernels/quant/launch.hpp"
#include "kernels/quant/slab.cuh"
#include "kernels/quant/stored_rows.cuh"

namespace deltatune::kernels {

/// Rounded as SlabDequantizer rounds them, so that GEMMs that dequantize multiply by the same 16-bit weights.
/// A deep model amplifies a difference in their last bits some thirty times.
DT_DEVICE Affine in_halves(Affine exact) {
  const Float2 rounded = unpack(pack(exact.scale, exact.offset));
  return {rounded.x, rounded.y};
}

/// A lane dequantizes runs of 64 columns. They pass through shared memory so that the warp stores whole rows.
template <Storage storage>
DT_DEVICE void dequantize_slab(const Dequantize::Params& params, int index, Half* staged) {
  const auto slab = Slab<storage, Share::columns>::at(params.weight + i64{index} * storage.format().bytes());
  const auto place = [&](int row, int column) {
    // Rows 2 p and 2 p + 1 lie eight apart, which puts neighbouring quads in different banks.
    return staged + (row % 2 * 8 + row / 2) * Dequantize::row_stride +
           column / quarter_columns * Dequantize::quarter_stride + column % quarter_columns;
  };
  DT_UNROLL
  for (int i = 0; i < 2 * quarter_columns; i += vector_size) {
    const int row = i / quarter_columns;
    const int column = i % quarter_columns;
    store(place(2 * quad_index() + row, member_index() * quarter_columns + column),
          slab.weights(row, column, in_halves(slab.affine(row, column / storage.format().group))));
  }
  sync_warp();
  wait_for_previous_kernel();

  const int across = params.columns / slab_columns;
  const int column = lane_index() * vector_size;
  DT_UNROLL
  for (int row = 0; row < slab_rows; ++row) {
    const int stored = index / across * slab_rows + row;
    const i64 out_row = params.gated ? stored % 2 * (params.rows / 2) + stored / 2 : stored;
    store(params.out + out_row * params.columns + index % across * slab_columns + column,
          load_packed(place(row, column)));
  }
}

template <Dequantize config>
DT_DEVICE void run(const Dequantize::Params& params) {
  const int warp = warp_index();
  const int index = block_x() * Dequantize::warps + warp;
  const i64 first = i64{index} * slab_weights;
  const i64 size = i64{params.rows} * params.columns;
  release_next_kernel();
  if constexpr (config.storage.layout == Storage::slabs) {
    if (first >= size) return wait_for_previous_kernel();
    dequantize_slab<config.storage>(params, index, shared_at<Half>(0) + warp * Dequantize::slab_stride);
  } else {
    wait_for_previous_kernel();
    for (i64 at = first + lane_index() * vector_size; at < first + slab_weights && at < size;
         at += warp_size * vector_size)
      store(params.out + at, fetch_weights<config.storage>(params.weight, at));
  }
}

}  // namespace deltatune::kernels
