// A quantised GEMM on int8 tensor cores. A block takes a tile of tokens by a few bands, and its warps divide
// the bands. While they multiply one slab, the next one's activations are on their way to shared memory and
// its weights to L2. From there a warp loads them into registers, one quarter ahead. Grid: tiles of tokens,
// tiles of bands, split-K.
#pragma once

#include "kernels/quant/int8_tensor_cores.cuh"

namespace deltatune::kernels {

/// Brings a tile's activations to shared memory, slab after slab. A quad takes a token, so that every address
/// is one pointer plus a constant. The input is padded to whole tiles.
template <QuantGemmInt8 config>
class ActivationStream {
  static constexpr int quad_bytes = 4 * sizeof(Packed);
  static constexpr int copies = QuantGemmInt8::token_bytes / quad_bytes;
  static constexpr int quads = config.threads() / 4;
  static constexpr int rounds = ceil_div(config.tile_tokens, quads);

 public:
  DT_DEVICE ActivationStream(const QuantGemm::Params& params, int first_token, int first_slab) {
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const i64 row = first_token + token(round);
      next_[round] = static_cast<const u8*>(params.in) +
                     (row * params.across + first_slab) * QuantGemmInt8::token_bytes +
                     member_index() * sizeof(Packed);
    }
  }

  /// Requests the next slab's. With cp.async they go straight to the stage.
  DT_DEVICE void start(u8* stage) {
    for_each_copy([&](int round, int copy) {
      const u8* from = next_[round] + copy * quad_bytes;
      if constexpr (config.async_copy != 0) {
        copy_async(place(stage, round, copy), from);
      } else {
        held_[round][copy] = load_packed(reinterpret_cast<const Half*>(from));
      }
    });
    commit_copies();
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) next_[round] += QuantGemmInt8::token_bytes;
  }

  /// After this and a block barrier, they are in the stage.
  DT_DEVICE void finish(u8* stage) const {
    if constexpr (config.async_copy != 0) {
      wait_for_copies<0>();
    } else {
      for_each_copy([&](int round, int copy) { store(place(stage, round, copy), held_[round][copy]); });
    }
  }

 private:
  static DT_DEVICE int token(int round) { return round * quads + static_cast<u32>(thread_index()) / 4; }
  static DT_DEVICE Half* place(u8* stage, int round, int copy) {
    u8* own = stage + (token(0) * QuantGemmInt8::token_stride + member_index() * sizeof(Packed));
    return reinterpret_cast<Half*>(own + (round * quads * QuantGemmInt8::token_stride + copy * quad_bytes));
  }

  template <class Visit>
  static DT_DEVICE void for_each_copy(Visit visit) {
    if (config.tile_tokens < quads && token(0) >= config.tile_tokens) return;
    DT_UNROLL
    for (int i = 0; i < rounds * copies; ++i) visit(i / copies, i % copies);
  }

  const u8* next_[rounds];
  Packed held_[rounds][copies] = {};
};

template <QuantGemmInt8 config>
DT_DEVICE void run(const QuantGemmInt8::Params& params) {
  using Piece = typename Int8TensorCores<config>::Piece;
  constexpr int bands = config.bands_per_warp;
  constexpr int slab_bytes = config.storage.format().bytes();
  const int first_token = block_x() * config.tile_tokens;
  const int first_band = (block_y() * config.warps + warp_index()) * bands;
  const SlabRange range = SlabRange::of(block_z(), blocks_in_z(), params.across);
  const auto stage = [](u32 slab) {
    return shared_at<u8>(config.stage_offset(slab % QuantGemmInt8::stages));
  };

  const u8* weights[bands];
  Piece next[bands];
  SlabScales<config.storage> scales[bands];
  DT_UNROLL
  for (int i = 0; i < bands; ++i) {
    const i64 band = smaller(first_band + i, params.results.rows / slab_rows - 1);
    weights[i] = params.weight + (band * params.across + range.first) * slab_bytes;
    prefetch<slab_bytes>(weights[i]);
    next[i].load(weights[i], 0);
    scales[i].load(weights[i]);
  }
  load_codebook<config.storage, config.threads()>();
  wait_for_previous_kernel();
  release_next_kernel();

  Int8TensorCores<config> cores;
  ActivationStream<config> activations(params, first_token, range.first);
  activations.start(stage(range.first));
  for (int slab = range.first; slab < range.end; ++slab) {
    activations.finish(stage(slab));
    sync_block();
    cores.start_slab(scales, stage(slab));

    // The last slab stands in for its own successor, which saves the inner loop a branch.
    const int onward = slab + 1 < range.end ? slab_bytes : 0;
    if (onward != 0) {
      activations.start(stage(slab + 1));
      DT_UNROLL
      for (int i = 0; i < bands; ++i) prefetch<slab_bytes>(weights[i] + slab_bytes);
    }

    // Unrolled, the MMAs of later quarters would start so early that registers spill.
    DT_LOOP
    for (u32 quarter = 0; quarter < quarters; ++quarter) {
      Piece now[bands];
      DT_UNROLL
      for (int i = 0; i < bands; ++i) {
        now[i] = next[i];
        if (quarter == quarters - 1) weights[i] += onward;
        next[i].load(weights[i], (quarter + 1) % quarters);
      }
      cores.multiply(now, stage(slab), quarter);
    }
    // Loaded any sooner, these would spill.
    DT_UNROLL
    for (int i = 0; i < bands; ++i) scales[i].load(weights[i]);
  }
  cores.write(params.results, stage(range.end - 1), block_z(), first_band, first_token);
}

}  // namespace deltatune::kernels
