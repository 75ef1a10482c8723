// QuantGemmInt8's multiply on int8 tensor cores. Each group of weights has its own scale, so every MMA's
// result must be scaled in f32, and that work sets the pace. It is cut to one FMA a result:
// - The sums are kept in units of the token's scale, which changes only once a slab.
// - The MMA starts from the bits of 1.5 2^23, so its int32 result, read as a float, is that plus the product.
//   What this constant adds to a slab's sums is taken off beforehand.
// - Offsets are left out, and added by one 16-bit MMA a slab: offsets times the activations' means.
#pragma once

#include "kernels/arch/mma.cuh"
#include "kernels/quant/epilogue.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

template <QuantGemmInt8 config>
class Int8TensorCores {
  static constexpr SlabFormat format = config.storage.format();
  static constexpr int bands = config.bands_per_warp;
  static constexpr int eights = config.tile_tokens / 8;
  static constexpr int groups = format.groups_per_quarter();
  static constexpr float base = 12582912;

  /// Short codes are shifted to the top of their byte, so that rounding at the size of `base` costs little.
  static constexpr int shift = format.codes == CodeKind::counted ? 8 - format.stored_bits : 0;

 public:
  using Piece = Codec<config.storage, Share::piece>;

  /// Comes before the slab's quarters.
  DT_DEVICE void start_slab(const SlabScales<config.storage> (&scales)[bands], const u8* stage) {
    float surplus[bands][2];
    DT_UNROLL
    for (int i = 0; i < 2 * bands; ++i) {
      float sum = 0;
      DT_UNROLL
      for (int group = 0; group < groups; ++group)
        sum += own_scales_[i / 2][group][i % 2] = scales[i / 2].affine(i % 2, group).scale / (1 << shift);
      surplus[i / 2][i % 2] = base * sum_lanes<4>(sum);
    }
    DT_UNROLL
    for (int eight = 0; eight < eights; ++eight) {
      DT_UNROLL
      for (int i = 0; i < 4 * bands; ++i) {
        float& sum = sums_[i / 4][4 * eight + i % 4];
        sum = sum * activations(stage, eight, 2 * member_index() + i % 2).rescale - surplus[i / 4][i / 2 % 2];
      }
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
      stream_words<4>(x, activations(stage, eight, quad_index()).codes[quarter][member_index()]);
      DT_UNROLL
      for (int i = 0; i < groups * bands; ++i)
        multiply_group(sums_[i % bands] + 4 * eight, weights[i % bands], x, i / bands);
    }
  }

  /// `stage` is that of the last slab.
  DT_DEVICE void write(const Results& to, const u8* stage, int split, int first_band, int first_token) const {
    DT_UNROLL
    for (int band = 0; band < bands; ++band) {
      const float* sums = sums_[band];
      write_results<config.epilogue, 2 * eights>(
          to, {split, first_token + member_index(), (first_band + band) * slab_rows + 2 * quad_index()},
          [](int i) { return 4 * i; },
          [&](int i) {
            return Float2{sums[i / 2 * 4 + i % 2], sums[i / 2 * 4 + i % 2 + 2]} *
                   activations(stage, i / 2, 2 * member_index() + i % 2).scale;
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
    for (int i = 0; i < 2 * steps_per_quarter; ++i) {
      const u32 codes = piece.codes(0, i / 2, i % 2);
      result.codes[i] = shift > 0 ? codes << shift ^ in_every_byte(128) : as_int8<format>(codes);
    }
    DT_UNROLL
    for (int i = 0; i < 2 * groups; ++i)
      result.scales[i / 2][i % 2] = shuffle(own_scales_[band][i / 2][i % 2], 4 * quad_index() + quarter);
    return result;
  }

  /// The token in a column of an MMA. Neighbouring columns have tokens four apart, whose codes lie in
  /// different banks.
  static DT_DEVICE const Int8Slab& activations(const u8* stage, int eight, int column) {
    const u8* first = stage + (column / 2 + column % 2 * 4) * QuantGemmInt8::token_stride;
    return *reinterpret_cast<const Int8Slab*>(first + 8 * eight * QuantGemmInt8::token_stride);
  }

  static DT_DEVICE void multiply_group(float* sums, const Quarter& weights, const u32* x, int group) {
    const int start = static_cast<int>(bits_of(base));
    int products[4] = {start, start, start, start};
    if constexpr (groups == 2) {
      mma_int8(products, weights.codes + 4 * group, x[2 * group], x[2 * group + 1]);
    } else {
      mma_int8(products, weights.codes + 2 * group, x[group]);
    }
    DT_UNROLL
    for (int i = 0; i < 4; ++i)
      sums[i] = multiply_add(float_from_bits(products[i]), weights.scales[group][i / 2], sums[i]);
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
      u32 means[2];
      stream_words<2>(means, activations(stage, eight, quad_index()).means + 2 * member_index());
      DT_UNROLL
      for (int band = 0; band < bands; ++band)
        mma(sums_[band] + 4 * eight, offsets[band], means[0], means[1]);
    }
  }

  float sums_[bands][4 * eights] = {};
  float own_scales_[bands][groups][2] = {};  ///< Of the quarter whose scales this lane has.
};

}  // namespace deltatune::kernels
