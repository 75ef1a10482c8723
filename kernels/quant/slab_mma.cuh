// Four ways for a warp to multiply a slab of each of its bands by a tile of tokens: with or without tensor
// cores, and with activations of 16 or 8 bits. Each keeps its own accumulators, and writes them at the end.
#pragma once

#include "kernels/quant/epilogue.cuh"
#include "kernels/quant/fragments.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

/// A pipeline stage: the activations for one slab's columns, in shared memory.
template <QuantGemm config>
struct Stage {
  u8* bytes;

  template <class T>
  [[nodiscard]] DT_DEVICE T* at(int quarter, int token) const {
    return reinterpret_cast<T*>(bytes + quarter * config.quarter_stride() + token * config.token_stride());
  }
};

/// Converts one group's int8 dot product to its f32 contribution.
template <SlabFormat format>
DT_DEVICE float rescaled(int products, Affine weights, Int8Activations::Group in) {
  const float scaled = static_cast<float>(products) * (weights.scale * in.scale);
  return format.has_offset ? scaled + weights.offset * in.sum : scaled;
}

DT_DEVICE Packed load_codes(const Int8Activations& from, int member) {
  return load_packed(reinterpret_cast<const Half*>(from.codes[member]));
}

/// The weights are the A operand and the tokens the eight columns of B, so eight tokens cost what one does.
template <QuantGemm config>
class TensorCores {
  static constexpr SlabFormat format = config.storage.format();
  static constexpr int bands = config.bands_per_warp;
  static constexpr int eights = config.tile_tokens / 8;

 public:
  using Weights = Slab<config.storage, Share::fragments>;

  DT_DEVICE void multiply(const Weights (&slabs)[bands], Stage<config> in) {
    if constexpr (config.in_bytes != 0) {
      DT_UNROLL
      for (int i = 0; i < quarters * bands; ++i)
        multiply_bytes(sums_[i % bands], slabs[i % bands], in, i / bands);
    } else {
      multiply_halves(slabs, in);
    }
  }

  DT_DEVICE void write(const Results& to, int split, int first_band, int first_token) const {
    DT_UNROLL
    for (int band = 0; band < bands; ++band)
      write_fragments<config.epilogue, config.tile_tokens>(to, split, first_band + band, first_token,
                                                           sums_[band]);
  }

 private:
  DT_DEVICE void multiply_halves(const Weights (&slabs)[bands], Stage<config> in) {
    SlabDequantizer<config.storage> decoders[bands];
    DT_UNROLL
    for (int band = 0; band < bands; ++band) decoders[band] = SlabDequantizer(slabs[band]);
    DT_UNROLL
    for (int column = 0; column < slab_columns; column += 32) {
      Fragment<32> weights[bands];
      DT_UNROLL
      for (int band = 0; band < bands; ++band) weights[band] = decoders[band].template operand<32>(column);
      DT_UNROLL
      for (int eight = 0; eight < eights; ++eight) {
        u32 x[4];
        load_matrices<false>(x, in.template at<Half>(column / quarter_columns, 8 * eight + lane_index() % 8) +
                                    column % quarter_columns + lane_index() / 8 * 8);
        DT_UNROLL
        for (int i = 0; i < 2 * bands; ++i) {
          const int step = i / bands;
          mma(sums_[i % bands] + 4 * eight, weights[i % bands].pairs + 4 * step, x[2 * step],
              x[2 * step + 1]);
        }
      }
    }
  }

  static DT_DEVICE void multiply_bytes(float* sums, const Weights& slab, Stage<config> in, int quarter) {
    constexpr int groups = format.groups_per_quarter();
    Affine affines[groups][2];
    DT_UNROLL
    for (int i = 0; i < 2 * groups; ++i) {
      const Affine own = slab.affine(i % 2, i / 2);
      const int owner = 4 * quad_index() + quarter;
      affines[i / 2][i % 2] = {shuffle(own.scale, owner), format.has_offset ? shuffle(own.offset, owner) : 0};
    }
    DT_UNROLL
    for (int eight = 0; eight < eights; ++eight) {
      const auto token = [&](int i) -> const Int8Activations& {
        return *in.template at<Int8Activations>(quarter, 8 * eight + i);
      };
      const Packed x = load_codes(token(quad_index()), member_index());
      DT_UNROLL
      for (int group = 0; group < groups; ++group) {
        int products[4] = {};
        DT_UNROLL
        for (int i = 0; i < format.steps_per_group(); ++i) {
          const int step = group * format.steps_per_group() + i;
          const u32 codes[2] = {slab.signed_codes(quarter, step, 0), slab.signed_codes(quarter, step, 1)};
          mma_int8(products, codes, x.pairs[step]);
        }
        DT_UNROLL
        for (int i = 0; i < 4; ++i) {
          sums[4 * eight + i] +=
              rescaled<format>(products[i], affines[group][i / 2],
                               token(2 * member_index() + i % 2).groups[group * 2 / groups]);
        }
      }
    }
  }

  float sums_[bands][4 * eights] = {};
};

/// A lane accumulates whole groups of its two rows for every token, and the quad reduces at the end.
template <QuantGemm config>
class ScalarCores {
  static constexpr SlabFormat format = config.storage.format();
  static constexpr int bands = config.bands_per_warp;
  static constexpr int tokens = config.tile_tokens;

 public:
  using Weights = Slab<config.storage, Share::columns>;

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

  static DT_DEVICE void multiply_bytes(Float2* sums, const Weights& slab, Stage<config> in) {
    constexpr int groups = format.groups_per_quarter();
    DT_UNROLL
    for (int token = 0; token < tokens; ++token) {
      const Int8Activations& x = *in.template at<Int8Activations>(member_index(), token);
      int products[groups][2] = {};
      DT_UNROLL
      for (int piece = 0; piece < 4; ++piece) {
        const Packed codes = load_codes(x, piece);
        DT_UNROLL
        for (int i = 0; i < 2 * steps_per_quarter; ++i) {
          int& sum = products[i / 2 / format.steps_per_group()][i % 2];
          sum = dot_int8(slab.signed_codes(piece, i / 2, i % 2), codes.pairs[i / 2], sum);
        }
      }
      DT_UNROLL
      for (int group = 0; group < groups; ++group) {
        const auto row_sum = [&](int row) {
          return rescaled<format>(products[group][row], slab.affine(row, group),
                                  x.groups[group * 2 / groups]);
        };
        sums[token] = sums[token] + Float2{row_sum(0), row_sum(1)};
      }
    }
  }

  Float2 sums_[bands][tokens] = {};
};

}  // namespace deltatune::kernels
