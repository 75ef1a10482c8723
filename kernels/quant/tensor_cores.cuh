// QuantGemm's multiply on tensor cores, with 16-bit activations.
#pragma once

#include "kernels/quant/epilogue.cuh"
#include "kernels/quant/fragments.cuh"
#include "kernels/quant/stage.cuh"

namespace deltatune::kernels {

/// The weights are the A operand and the tokens the eight columns of B, so eight tokens cost what one does.
template <QuantGemm config>
class TensorCores {
  static constexpr SlabFormat format = config.storage.format();
  static constexpr int bands = config.bands_per_warp;
  static constexpr int eights = config.tile_tokens / 8;

 public:
  using Weights = Slab<config.storage, Share::fragments>;

  DT_DEVICE void multiply(const Weights (&slabs)[bands], Stage<config> in) {
    SlabDequantizer<config.storage> decoders[bands];
    DT_UNROLL
    for (int band = 0; band < bands; ++band) decoders[band] = SlabDequantizer(slabs[band]);
    DT_UNROLL
    for (int column = 0; column < slab_columns; column += 32) {
      Fragment<32> weights[bands];
      DT_UNROLL
      for (int band = 0; band < bands; ++band)
        weights[band] = decoders[band].template operand<32, ColumnOrder::stored>(column);
      DT_UNROLL
      for (int eight = 0; eight < eights; ++eight) {
        u32 x[4];
        load_two_steps(x, in, 8 * eight, column);
        DT_UNROLL
        for (int i = 0; i < 2 * bands; ++i) {
          const int step = i / bands;
          mma(sums_[i % bands] + 4 * eight, weights[i % bands].pairs + 4 * step, x[2 * step],
              x[2 * step + 1]);
        }
      }
    }
  }

  DT_DEVICE void write(const Results& to, int split, int first_band, int first_token) const {
    DT_UNROLL
    for (int band = 0; band < bands; ++band)
      write_fragments<config.epilogue, config.tile_tokens>(to, split, first_band + band, first_token,
                                                           sums_[band]);
  }

 private:
  /// The B operands of eight tokens, with their columns in the weights' order.
  static DT_DEVICE void load_two_steps(u32 (&x)[4], Stage<config> in, int first_token, int column) {
    const auto row = [&](int token) {
      return in.template at<Half>(column / quarter_columns, first_token + token) + column % quarter_columns;
    };
    if constexpr (format.has_codebook()) {
      const Half* own = row(quad_index()) + format.column(member_index(), 0);
      stream_words<2>(x, own);
      stream_words<2>(x + 2, own + step_columns);
    } else {
      load_matrices<false>(x, row(lane_index() % 8) + lane_index() / 8 * 8);
    }
  }

  float sums_[bands][4 * eights] = {};
};

}  // namespace deltatune::kernels
