// Rounds slabs of any type to FP8 slabs. A warp takes a slab, and every weight stays in its lane.
#pragma once

#include "kernels/fp8/blocks.cuh"
#include "kernels/quant/fragments.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

template <Storage storage>
DT_DEVICE Fp8Weights requantized(const SlabDequantizer<storage>& slab, int block) {
  constexpr int pairs = quarter_columns / 4;
  Float2 values[2 * pairs];  // As in a Fragment, the two rows alternate.
  float largest[2] = {};
  DT_UNROLL
  for (int quarter = 0; quarter < 2; ++quarter) {
    const auto weights = slab.template operand<quarter_columns>((2 * block + quarter) * quarter_columns);
    DT_UNROLL
    for (int i = 0; i < pairs; ++i) {
      const Float2 pair = values[quarter * pairs + i] = unpack(weights.pairs[i]);
      largest[i % 2] = largest_of(largest_of(largest[i % 2], pair.x), pair.y);
    }
  }
  Fp8Weights result{.scales = {e4m3_scale(max_lanes<4>(largest[0])), e4m3_scale(max_lanes<4>(largest[1]))}};
  const float inverses[2] = {fast_reciprocal(result.scales.x), fast_reciprocal(result.scales.y)};
  DT_UNROLL
  for (int word = 0; word < pairs; ++word) {
    const int row = word % 2;
    const Float2* step = values + word / 2 * 4;
    result.codes.pairs[word] = pack_e4m3(step[row] * inverses[row], step[2 + row] * inverses[row]);
  }
  return result;
}

template <RequantizeFp8 config>
DT_DEVICE void run(const RequantizeFp8::Params& params) {
  const int own = block_x() * RequantizeFp8::warps + warp_index();
  const i64 index = smaller(own, params.slabs - 1);
  const auto slab =
      Slab<config.storage, Share::fragments>::at(params.weight + index * config.storage.format().bytes());
  load_codebook<config.storage, config.threads()>();
  wait_for_previous_kernel();
  release_next_kernel();
  if (own >= params.slabs) return;

  const SlabDequantizer decoder(slab);
  DT_UNROLL
  for (int block = 0; block < fp8_blocks_per_slab; ++block)
    requantized(decoder, block).write(params.out + index * fp8_slab_bytes, block);
}

}  // namespace deltatune::kernels
