// A warp's accumulator for 16 tokens by a tile of 128 FP8 weight rows, and its epilogues.
//
// Its columns come in the order of a slab's runs: for each band its eight even rows, and then its odd ones.
// With SwiGLU those are gate and up. So a lane has four neighbouring rows of each band, for two tokens.
#pragma once

#include "kernels/fp8/blocks.cuh"
#include "kernels/tiles/box_writer.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

struct Fp8Accumulator {
  Accumulator<fp8_tile_rows> sums{};

  /// The pair of rows 4 m + `parity` and 4 m + 2 + `parity`, in member m.
  [[nodiscard]] DT_DEVICE Float2 pair(int band, int parity, int token) const {
    return sums.pair(4 * band + 2 * parity + token);
  }

  /// `scales` are by parity and token. They stand for all rows, until `correct_rows`.
  DT_DEVICE void promote(const Accumulator<fp8_tile_rows>& product, const Float4& scales) {
    DT_UNROLL
    for (int i = 0; i < fp8_tile_rows / 2; ++i)
      sums.values[i] = multiply_add(product.values[i], scales.values[i / 2 % 4], sums.values[i]);
  }

  /// Multiplies each row by its scale over that of the tile's first row of the same parity. `scales` has a
  /// slab's for each band.
  DT_DEVICE void correct_rows(const u8* scales, int band_stride) {
    const auto of = [&](int band, int quad) {
      return load_two(
          reinterpret_cast<const float*>(scales + band * band_stride + quad * fp8_quad_scale_bytes));
    };
    const Float2 inverse{fast_reciprocal(of(0, 0).x), fast_reciprocal(of(0, 0).y)};
    DT_UNROLL
    for (int i = 0; i < 2 * fp8_tile_bands; ++i) {
      const Float2 ratios = of(i / 2, 2 * member_index() + i % 2) * inverse;
      float* own = sums.values + i / 2 * 8 + i % 2;
      DT_UNROLL
      for (int j = 0; j < 4; ++j) own[2 * j] *= j < 2 ? ratios.x : ratios.y;
    }
  }

  [[nodiscard]] DT_DEVICE Fragment<fp8_tile_rows / 2> swiglu() const {
    return fragment_of<fp8_tile_rows / 2>(
        [&](int i) { return silu(pair(i / 2, 0, i % 2)) * pair(i / 2, 1, i % 2); });
  }

  template <bool adds>
  DT_DEVICE void write(BoxWriter<adds>& boxes, int token, int output) const {
    constexpr int bands = panel_columns / slab_rows;
    DT_UNROLL
    for (int first = 0; first < fp8_tile_bands; first += bands) {
      boxes.write(token, output + first * slab_rows, [&](SharedTile box) {
        DT_UNROLL
        for (int i = 0; i < 2 * bands; ++i) {
          const Float2 even = pair(first + i / 2, 0, i % 2), odd = pair(first + i / 2, 1, i % 2);
          const int column = i / 2 * slab_rows + 4 * member_index();
          Half* to = box.at(row_of_pair(i), column & -vector_size) + column % vector_size;
          store(reinterpret_cast<float*>(to),
                Float2{float_from_bits(pack(even.x, odd.x)), float_from_bits(pack(even.y, odd.y))});
        }
      });
    }
  }
};

/// SwiGLU's results of two half tiles are a block of the next GEMM's inputs. They are rounded to Halves
/// first, so the codes and scales are those that QuantizeFp8 would give.
DT_DEVICE void write_quantized(const Fp8Accumulator (&halves)[2], const Fp8Activations& to, int width,
                               int first_token, int block) {
  const UnquantizedBlock results{{halves[0].swiglu(), halves[1].swiglu()}};
  DT_UNROLL
  for (int row = 0; row < 2; ++row) {
    const int token = first_token + row_of_pair(row);
    const float scale = e4m3_scale(max_lanes<4>(results.largest(row)));
    u8* const codes =
        to.codes + i64{token} * width + block * fp8_block_columns + member_index() * sizeof(Packed);
    DT_UNROLL
    for (int quarter = 0; quarter < 2; ++quarter)
      store_codes(codes + quarter * quarter_columns, results.codes(quarter, row, scale));
    if (member_index() == 0) *to.scale(block, token) = scale;
  }
}

}  // namespace deltatune::kernels
