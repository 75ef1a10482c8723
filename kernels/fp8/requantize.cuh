// Rounds slabs of any type to FP8 slabs, with a scale for each tile of 128 by 128. A warp takes a slab, and
// every weight stays in its lane.
// Grid: slabs of a band, tiles of bands.
#pragma once

#include "kernels/fp8/blocks.cuh"
#include "kernels/quant/fragments.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

template <RequantizeFp8 config>
DT_DEVICE void run(const RequantizeFp8::Params& params) {
  constexpr int warps = RequantizeFp8::warps;
  const int band = block_y() * warps + warp_index();
  const i64 index = i64{smaller(band, params.bands - 1)} * blocks_in_x() + block_x();
  const auto slab =
      Slab<config.storage, Share::fragments>::at(params.weight + index * config.storage.format().bytes());
  load_codebook<config.storage, config.threads()>();
  wait_for_previous_kernel();
  release_next_kernel();

  const SlabDequantizer decoder(slab);
  u8* const out = params.out + index * fp8_slab_bytes;
  DT_UNROLL
  for (int block = 0; block < fp8_blocks_per_slab; ++block) {
    const int column = block * fp8_block_columns;
    const UnquantizedBlock weights{{decoder.template operand<quarter_columns>(column),
                                    decoder.template operand<quarter_columns>(column + quarter_columns)}};
    float* const of_warps = shared_at<float>(config.storage.codebook_bytes()) + block * warps;
    const float largest = max_lanes(maximum(weights.largest(0), weights.largest(1)));
    if (lane_index() == 0) of_warps[thread_index() / warp_size] = largest;
    sync_block();
    const float scale = e4m3_scale(max_lanes<warps>(of_warps[lane_index() % warps]));
    if (band >= params.bands) continue;

    DT_UNROLL
    for (int i = 0; i < 4; ++i)
      store_codes(out + fp8_offset(2 * block + i % 2, i / 2, lane_index()),
                  weights.codes(i % 2, i / 2, scale));
    if (member_index() == 0)
      store(reinterpret_cast<float*>(out + fp8_scales_offset(quad_index(), block)), Float2{scale, scale});
  }
}

}  // namespace deltatune::kernels
