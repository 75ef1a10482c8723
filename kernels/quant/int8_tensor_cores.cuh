// QuantGemmInt8's multiply on int8 tensor cores. Each 32 columns have their own scales, of the row and of the
// token, so every MMA's result must be scaled in f32, and that work sets the pace. It is cut to two FMAs a
// result:
// - The MMA starts from the bits of 1.5 2^23, so its int32 result, read as a float, is that plus the product.
//   The FMA that applies the row's scale takes the constant off again.
// - Offsets are left out, and added by one 16-bit MMA a slab: offsets times the activations' means.
#pragma once

#include "kernels/arch/mma.cuh"
#include "kernels/quant/epilogue.cuh"

namespace deltatune::kernels {

template <QuantGemmInt8 config>
class Int8TensorCores {
  static constexpr SlabFormat format = config.storage.format();
  static constexpr int bands = config.bands_per_warp;
  static constexpr int eights = config.tile_tokens / 8;
  static constexpr int groups = format.groups_per_quarter();
  static constexpr float base = 12582912;

 public:
  using Piece = Codec<config.storage, Share::piece>;

  /// Comes before the slab's quarters.
  DT_DEVICE void start_slab(const SlabScales<config.storage> (&scales)[bands], const u8* stage) {
    DT_UNROLL
    for (int band = 0; band < bands; ++band) {
      DT_UNROLL
      for (int i = 0; i < 2 * groups; ++i)
        own_scales_[band][i / 2][i % 2] = scales[band].affine(i % 2, i / 2).scale;
    }
    if constexpr (format.has_offset()) add_offsets(scales, stage);
  }

  DT_DEVICE void multiply(const Piece (&pieces)[bands], const u8* stage, int quarter) {
    Quarter weights[bands];
    DT_UNROLL
    for (int band = 0; band < bands; ++band) weights[band] = decode(pieces[band], band, quarter);
    DT_UNROLL
    for (int eight = 0; eight < eights; ++eight) {
      u32 x[steps_per_quarter];
      stream_words<4>(x, activations(stage, quarter, eight, quad_index()).codes[member_index()]);
      const Float2 of_tokens[2] = {
          load_two(activations(stage, quarter, eight, 2 * member_index()).scales),
          load_two(activations(stage, quarter, eight, 2 * member_index() + 1).scales)};
      DT_UNROLL
      for (int i = 0; i < 2 * bands; ++i)
        multiply_half(sums_[i / 2] + 4 * eight, weights[i / 2], x, of_tokens, i % 2);
    }
  }

  DT_DEVICE void write(const Results& to, int split, int first_band, int first_token) const {
    DT_UNROLL
    for (int band = 0; band < bands; ++band) {
      const float* sums = sums_[band];
      write_results<config.epilogue, 2 * eights>(
          to, {split, first_token + member_index(), (first_band + band) * slab_rows + 2 * quad_index()},
          [](int i) { return 4 * i; },
          [&](int i) {
            return Float2{sums[i / 2 * 4 + i % 2], sums[i / 2 * 4 + i % 2 + 2]};
          });
    }
  }

 private:
  /// A band's A operands for one quarter, and their scales, by row.
  struct Quarter {
    u32 codes[2 * steps_per_quarter];
    float scales[groups][2];
  };

  [[nodiscard]] DT_DEVICE Quarter decode(const Piece& piece, int band, int quarter) const {
    Quarter result;
    DT_UNROLL
    for (int i = 0; i < 2 * steps_per_quarter; ++i)
      result.codes[i] = as_int8<format>(piece.codes(0, i / 2, i % 2));
    DT_UNROLL
    for (int i = 0; i < 2 * groups; ++i)
      result.scales[i / 2][i % 2] = shuffle(own_scales_[band][i / 2][i % 2], 4 * quad_index() + quarter);
    return result;
  }

  /// The token in a column of an MMA. Neighbouring columns have tokens four apart, whose codes lie in
  /// different banks.
  static DT_DEVICE const Int8Activations& activations(const u8* stage, int quarter, int eight, int column) {
    const u8* first = stage + (column / 2 + column % 2 * 4) * QuantGemmInt8::token_stride +
                      quarter * sizeof(Int8Activations);
    return *reinterpret_cast<const Int8Activations*>(first + 8 * eight * QuantGemmInt8::token_stride);
  }

  /// Adds the products of one half of a quarter.
  static DT_DEVICE void multiply_half(float* sums, const Quarter& weights, const u32* x,
                                      const Float2 (&of_tokens)[2], int half) {
    constexpr int own_groups = groups / 2;
    int products[own_groups][4];
    DT_UNROLL
    for (int i = 0; i < 4 * own_groups; ++i) products[i / 4][i % 4] = static_cast<int>(bits_of(base));
    if constexpr (own_groups == 1) {
      mma_int8(products[0], weights.codes + 4 * half, x[2 * half], x[2 * half + 1]);
    } else {
      mma_int8(products[0], weights.codes + 4 * half, x[2 * half]);
      mma_int8(products[1], weights.codes + 4 * half + 2, x[2 * half + 1]);
    }
    DT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const auto scale = [&](int group) { return weights.scales[half * own_groups + group][i / 2]; };
      // No scale has more than 20 significant bits, so this is exact.
      float scaled = -base * (own_groups == 1 ? scale(0) : scale(0) + scale(own_groups - 1));
      DT_UNROLL
      for (int group = 0; group < own_groups; ++group)
        scaled = multiply_add(float_from_bits(products[group][i]), scale(group), scaled);
      sums[i] += scaled * (half == 0 ? of_tokens[i % 2].x : of_tokens[i % 2].y);
    }
  }

  /// The MMA's 16 columns are the slab's steps. Member m brings those of quarter m, whose offsets it has.
  DT_DEVICE void add_offsets(const SlabScales<config.storage> (&scales)[bands], const u8* stage) {
    u32 offsets[bands][4];
    DT_UNROLL
    for (int i = 0; i < 4 * bands; ++i) {
      const auto offset = [&](int step) {
        return step_columns * scales[i / 4].affine(i % 2, step / format.steps_per_group()).offset;
      };
      offsets[i / 4][i % 4] = pack(offset(i / 2 % 2 * 2), offset(i / 2 % 2 * 2 + 1));
    }
    DT_UNROLL
    for (int eight = 0; eight < eights; ++eight) {
      u32 sums[2];
      stream_words<2>(sums, activations(stage, member_index(), eight, quad_index()).sums);
      const auto means = [&](int half) {
        const float sum = float_from_bits(sums[half]);
        return format.group == step_columns ? sums[half] : pack(sum / 32, sum / 32);
      };
      DT_UNROLL
      for (int band = 0; band < bands; ++band)
        mma(sums_[band] + 4 * eight, offsets[band], means(0), means(1));
    }
  }

  float sums_[bands][4 * eights] = {};
  float own_scales_[bands][groups][2] = {};  ///< Of the quarter whose scales this lane has.
};

}  // namespace deltatune::kernels
