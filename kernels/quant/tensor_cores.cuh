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

 public:
  static constexpr int bands = config.bands_per_warp;
  static constexpr int eights = config.tile_tokens / 8;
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
      add_products(weights, in, column);
    }
  }

  DT_DEVICE void write(const Results& to, int split, int first_band, int first_token) const {
    DT_UNROLL
    for (int band = 0; band < bands; ++band)
      write_fragments<config.epilogue, config.tile_tokens>(to, split, first_band + band, first_token,
                                                           sums_[band]);
  }

 protected:
  DT_DEVICE void add_products(const Fragment<32> (&weights)[bands], Stage<config> in, int column) {
    DT_UNROLL
    for (int eight = 0; eight < eights; ++eight) {
      u32 x[4];
      load_two_steps(x, in, 8 * eight, column);
      DT_UNROLL
      for (int i = 0; i < 2 * bands; ++i) {
        const int step = i / bands;
        mma(sums_[i % bands] + 4 * eight, weights[i % bands].pairs + 4 * step, x[2 * step], x[2 * step + 1]);
      }
    }
  }

  float sums_[bands][4 * eights] = {};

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
};

/// FP8 codes are exact in 16 bits, and their products with a scale are not. So they are multiplied as they
/// are, and the accumulator is kept in units of the current block's scale.
template <QuantGemm config>
class Fp8TensorCores : TensorCores<config> {
  using Base = TensorCores<config>;
  using Base::bands;

 public:
  using typename Base::Weights;

  DT_DEVICE void multiply(const Weights (&slabs)[bands], Stage<config> in) {
    DT_UNROLL
    for (int column = 0; column < slab_columns; column += 32) {
      Fragment<32> codes[bands];
      DT_UNROLL
      for (int band = 0; band < bands; ++band) {
        if (column % block_size(WeightType::fp8).weights == 0) rescale(band, scales_at(slabs[band], column));
        codes[band] = codes_at(slabs[band], column);
      }
      this->add_products(codes, in, column);
    }
  }

  DT_DEVICE void write(const Results& to, int split, int first_band, int first_token) {
    DT_UNROLL
    for (int band = 0; band < bands; ++band) rescale(band, {1, 1});
    Base::write(to, split, first_band, first_token);
  }

 private:
  /// Of the lane's two rows. The whole warp takes part.
  static DT_DEVICE Float2 scales_at(const Weights& slab, int column) {
    const int owner = 4 * quad_index() + column / quarter_columns;
    return {shuffle(slab.affine(0, 0).scale, owner), shuffle(slab.affine(1, 0).scale, owner)};
  }

  static DT_DEVICE Fragment<32> codes_at(const Weights& slab, int column) {
    Fragment<32> result;
    DT_UNROLL
    for (int i = 0; i < 8; ++i) {
      const int step = column % quarter_columns / step_columns + i / 4;
      result.pairs[i] = e4m3_pair(slab.codes(column / quarter_columns, step, i % 2), i / 2 % 2);
    }
    return result;
  }

  DT_DEVICE void rescale(int band, Float2 unit) {
    const Float2 ratio = units_[band] * Float2{fast_reciprocal(unit.x), fast_reciprocal(unit.y)};
    DT_UNROLL
    for (int i = 0; i < 4 * Base::eights; ++i) this->sums_[band][i] *= i % 4 < 2 ? ratio.x : ratio.y;
    units_[band] = unit;
  }

  Float2 units_[bands] = {};
};

}  // namespace deltatune::kernels
