// QuantGemm's multiply without tensor cores: in f32, or by dp4a where the activations are int8.
#pragma once

#include "kernels/quant/epilogue.cuh"
#include "kernels/quant/stage.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

/// A lane accumulates whole groups of its two rows for every token, and the quad reduces at the end.
template <QuantGemm config>
class ScalarCores {
  static constexpr SlabFormat format = config.storage.format();
  static constexpr int bands = config.bands_per_warp;
  static constexpr int tokens = config.tile_tokens;

 public:
  using Weights = Slab<config.storage, Share::columns, CodebookIn::shared>;

  DT_DEVICE void multiply(const Weights (&slabs)[bands], Stage<config> in) {
    DT_UNROLL
    for (int band = 0; band < bands; ++band) {
      if constexpr (config.in_bytes != 0) {
        multiply_bytes(sums_[band], slabs[band], in);
      } else {
        multiply_halves(sums_[band], slabs[band], in);
      }
    }
  }

  DT_DEVICE void write(const Results& to, int split, int first_band, int first_token) const {
    DT_UNROLL
    for (int band = 0; band < bands; ++band) {
      Float2 own[ceil_div(tokens, 4)] = {};
      DT_UNROLL
      for (int token = 0; token < tokens; ++token) {
        const Float2 total{sum_lanes<4>(sums_[band][token].x), sum_lanes<4>(sums_[band][token].y)};
        if (token % 4 == member_index()) own[token / 4] = total;
      }
      if (member_index() >= tokens) continue;
      write_results<config.epilogue, ceil_div(tokens, 4)>(
          to, {split, first_token + member_index(), (first_band + band) * slab_rows + 2 * quad_index()},
          [](int i) { return 4 * i; }, [&](int i) { return own[i]; });
    }
  }

 private:
  static DT_DEVICE void multiply_halves(Float2* sums, const Weights& slab, Stage<config> in) {
    DT_UNROLL
    for (int column = 0; column < quarter_columns; column += vector_size) {
      const Vector weights[2] = {slab.weights(0, column), slab.weights(1, column)};
      DT_UNROLL
      for (int token = 0; token < tokens; ++token) {
        const Vector x = load(in.template at<Half>(member_index(), token) + column);
        sums[token] = sums[token] + Float2{dot(weights[0], x), dot(weights[1], x)};
      }
    }
  }

  /// Converts the int8 dot product of one group of weights to its f32 contribution.
  static DT_DEVICE float rescaled(int products, Affine weights, const Int8Activations& x, int group) {
    const int half = group * 2 / format.groups_per_quarter();
    const float scaled = static_cast<float>(products) * (weights.scale * x.scales[half]);
    if constexpr (!format.has_offset()) return scaled;
    if constexpr (format.group == 32) return scaled + weights.offset * float_from_bits(x.sums[half]);
    return scaled + weights.offset * step_columns * unpack(x.sums[half] >> group % 2 * 16).x;
  }

  static DT_DEVICE void multiply_bytes(Float2* sums, const Weights& slab, Stage<config> in) {
    constexpr int groups = format.groups_per_quarter();
    DT_UNROLL
    for (int token = 0; token < tokens; ++token) {
      const Int8Activations& x = *in.template at<Int8Activations>(member_index(), token);
      int products[groups][2] = {};
      DT_UNROLL
      for (int piece = 0; piece < 4; ++piece) {
        const Packed codes = load_packed(reinterpret_cast<const Half*>(x.codes[piece]));
        DT_UNROLL
        for (int i = 0; i < 2 * steps_per_quarter; ++i) {
          int& sum = products[i / 2 / format.steps_per_group()][i % 2];
          sum = dot_int8(slab.signed_codes(piece, i / 2, i % 2), codes.pairs[i / 2], sum);
        }
      }
      DT_UNROLL
      for (int group = 0; group < groups; ++group) {
        const auto row_sum = [&](int row) {
          return rescaled(products[group][row], slab.affine(row, group), x, group);
        };
        sums[token] = sums[token] + Float2{row_sum(0), row_sum(1)};
      }
    }
  }

  Float2 sums_[bands][tokens] = {};
};

}  // namespace deltatune::kernels
