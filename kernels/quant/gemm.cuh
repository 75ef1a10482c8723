// A quantised GEMM over slabs, for any generation. A block takes a tile of tokens by a few bands, and its
// warps divide the bands. They share the activations in shared memory, and each prefetches its own weights
// straight into registers, one slab ahead.
// Grid: tiles of tokens, tiles of bands, split-K.
#pragma once

#include "kernels/quant/scalar_cores.cuh"
#include "kernels/quant/tensor_cores.cuh"

namespace deltatune::kernels {

/// Tokens past the last are left unset, and their results dropped. Repeating the last one would have every
/// block wait for the same lines of L2.
template <QuantGemm config>
DT_DEVICE void start_copy(Stage<config> to, const QuantGemm::Params& params, int first_token, int slab) {
  constexpr int unit = 16;
  constexpr int per_quarter = config.quarter_bytes() / unit;
  for_each_vector<config.tile_tokens, quarters * per_quarter * vector_size, config.threads()>(
      [&](int token, int column) {
        const int index = column / vector_size;
        const i64 row = first_token + token;
        if (config.has_whole_tiles == 0 && row >= params.results.tokens) return;
        copy_async(to.template at<u8>(index / per_quarter, token) + index % per_quarter * unit,
                   static_cast<const u8*>(params.in) +
                       ((row * params.across + slab) * quarters * per_quarter + index) * unit);
      });
  commit_copies();
}

/// The grid's y and z say which bands and which split-K share.
template <QuantGemm config>
DT_DEVICE void multiply_tile(const QuantGemm::Params& params, int first_token) {
  static_assert(config.tensor_cores == 0 || config.in_bytes == 0, "that is QuantGemmInt8");
  using Mma =
      Select<config.storage.format().has_integer_codes(), TensorCores<config>, Fp8TensorCores<config>>;
  using Cores = Select<config.tensor_cores != 0, Mma, ScalarCores<config>>;
  using Weights = typename Cores::Weights;
  constexpr int bands = config.bands_per_warp;
  const int first_band = (block_y() * config.warps + warp_index()) * bands;
  const SlabRange range = SlabRange::of(block_z(), blocks_in_z(), params.across);
  const auto stage = [](int slab) {
    return Stage<config>{shared_at<u8>(config.stage_offset(slab % config.stages))};
  };

  Weights next[bands];
  const auto fetch = [&](int slab) {
    DT_UNROLL
    for (int i = 0; i < bands; ++i) {
      const i64 band = smaller(first_band + i, params.results.rows / slab_rows - 1);
      next[i] = Weights::at(params.weight + (band * params.across + slab) * Weights::format.bytes());
    }
  };
  fetch(range.first);
  load_codebook<config.storage, config.threads()>();
  wait_for_previous_kernel();
  release_next_kernel();

  Cores cores;
  if (config.stages == 2) start_copy(stage(range.first), params, first_token, range.first);
  for (int slab = range.first; slab < range.end; ++slab) {
    if (config.stages == 1) {
      sync_block();
      start_copy(stage(slab), params, first_token, slab);
    }
    wait_for_copies<0>();
    sync_block();
    Weights now[bands];
    DT_UNROLL
    for (int i = 0; i < bands; ++i) now[i] = next[i];
    if (slab + 1 < range.end) {
      if (config.stages == 2) start_copy(stage(slab + 1), params, first_token, slab + 1);
      fetch(slab + 1);
    }
    cores.multiply(now, stage(slab));
  }
  cores.write(params.results, block_z(), first_band, first_token);
}

template <QuantGemm config>
DT_DEVICE void run(const QuantGemm::Params& params) {
  multiply_tile<config>(params, block_x() * config.tile_tokens);
}

}  // namespace deltatune::kernels
