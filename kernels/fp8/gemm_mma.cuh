// An FP8 GEMM on mma.sync. A thread block takes a tile of tokens by a few bands, and its warps divide the
// bands. They share the activations in shared memory, and each loads its own weights straight into registers,
// one block of columns ahead.
// Grid: tiles of tokens, tiles of bands.
#pragma once

#include "kernels/fp8/blocks.cuh"
#include "kernels/quant/epilogue.cuh"

namespace deltatune::kernels {

/// The tile's activations for one block of columns, in shared memory.
template <Fp8GemmMma config>
struct Fp8Stage {
  static constexpr int tokens = config.tile_tokens;

  SharedTile codes;
  float* factors;

  static DT_DEVICE Fp8Stage of(u32 block) {
    const int first = block % Fp8GemmMma::stages * tokens;
    return {tile_at(config.shared().codes + first * fp8_block_columns, tokens),
            shared_at<float>(config.shared().factors) + first};
  }

  /// The block after the last has only factors, and those after it nothing.
  DT_DEVICE void start_copy(const Fp8GemmParams& params, int first_token, int block) const {
    const i64 stride = params.blocks() * fp8_block_halves;
    if (block < params.blocks()) {
      copy_tile<tokens, fp8_block_halves, config.threads()>(
          codes,
          reinterpret_cast<const Half*>(params.in.codes) + first_token * stride + block * fp8_block_halves,
          stride);
    }
    if (const int token = 4 * thread_index(); block <= params.blocks() && token < tokens)
      copy_async(factors + token, params.factors(block, first_token + token));
    commit_copies();
  }

  /// A band's product with the 16 tokens whose B operands are `x`.
  static DT_DEVICE Accumulator<16> product(const Fp8Weights& weights, const Fragment<fp8_block_halves>& x) {
    Accumulator<16> sums{};
    DT_UNROLL
    for (int word = 0; word < fp8_block_halves / 4; word += 4) {
      DT_UNROLL
      for (int eight = 0; eight < 2; ++eight) {
        mma_e4m3(sums.values + 4 * eight, weights.codes.pairs + word, x.pairs[word + eight],
                 x.pairs[word + 2 + eight]);
      }
    }
    return sums;
  }
};

template <Fp8GemmMma config>
DT_DEVICE void run(const Fp8GemmMma::Params& params) {
  using Stage = Fp8Stage<config>;
  constexpr int bands = config.bands_per_warp;
  constexpr int ahead = Fp8GemmMma::stages - 1;
  const int first_token = block_x() * config.tile_tokens;
  const int first_band = (block_y() * Fp8GemmMma::warps + warp_index()) * bands;
  const auto weights_of = [&](int band, int block) {
    return Fp8Weights::at(params.slab(first_band + band, block / fp8_blocks_per_slab),
                          block % fp8_blocks_per_slab);
  };
  const auto wait_for_stage = [&](int block) {
    wait_for_copies<ahead - 1>();
    sync_block();
    Stage::of(block + ahead).start_copy(params, first_token, block + ahead);
    return Stage::of(block);
  };
  wait_for_previous_kernel();
  release_next_kernel();

  Fp8Weights next[bands];
  DT_UNROLL
  for (int band = 0; band < bands; ++band) next[band] = weights_of(band, 0);
  for (int block = 0; block < ahead; ++block) Stage::of(block).start_copy(params, first_token, block);

  float sums[bands][config.tile_tokens / 2] = {};
  for (int block = 0; block < params.blocks(); ++block) {
    const Stage stage = wait_for_stage(block);
    Fp8Weights now[bands];
    DT_UNROLL
    for (int band = 0; band < bands; ++band) {
      now[band] = next[band];
      next[band] = weights_of(band, smaller(block + 1, params.blocks() - 1));
    }
    DT_UNROLL
    for (int token = 0; token < config.tile_tokens; token += 16) {
      const auto x = load_fragment<fp8_block_halves>(stage.codes.from(token, 0));
      DT_UNROLL
      for (int band = 0; band < bands; ++band) {
        change_units<16>(sums[band] + token / 2, stage.factors + token);
        promote(sums[band] + token / 2, Stage::product(now[band], x), now[band].scales);
      }
    }
  }

  const Stage last = wait_for_stage(params.blocks());
  wait_for_copies<0>();
  DT_UNROLL
  for (int band = 0; band < bands; ++band) {
    change_units<config.tile_tokens>(sums[band], last.factors);
    write_fragments<config.epilogue, config.tile_tokens>(params.results, 0, first_band + band, first_token,
                                                         sums[band]);
  }
}

}  // namespace deltatune::kernels
