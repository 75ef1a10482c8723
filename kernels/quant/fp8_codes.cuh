// The codec of FP8. Its layout suits registers, and is also one that wgmma reads from shared memory.
//
// A run is 512 bytes: one quarter of the slab's even rows, or of its odd ones. Each row has 64 bytes there,
// 16 from each member, in the 64-byte swizzle. A block of 128 columns is the two runs of its even rows, and
// then those of its odd rows.
#pragma once

#include "kernels/quant/codec.cuh"

namespace deltatune::kernels {

constexpr int fp8_run_bytes = warp_size * sizeof(Packed);

/// Where a lane has the four steps of one of its rows.
constexpr int fp8_offset(u32 quarter, int row, u32 lane) {
  return (quarter / 2 * 4 + row * 2 + quarter % 2) * fp8_run_bytes + (lane ^ lane / 8) * sizeof(Packed);
}

template <Storage storage, Share share>
class Fp8Codes {
  static_assert(share != Share::piece, "only the int8 GEMM loads single pieces");

 public:
  DT_DEVICE void load(const u8* slab, int quarter) {
    DT_UNROLL
    for (int i = 0; i < 2 * quarters; ++i) {
      const int piece = i / 2, row = i % 2;
      const int offset = share == Share::columns ? fp8_offset(quarter, row, 4 * quad_index() + piece)
                                                 : fp8_offset(piece, row, lane_index());
      stream_words<steps_per_quarter>(words_[piece][row], slab + offset);
    }
  }

  [[nodiscard]] DT_DEVICE u32 codes(int piece, int step, int row) const { return words_[piece][row][step]; }

  static DT_DEVICE void pack(u8* slab, int quarter, const SourceRow<storage> (&rows)[2]) {
    DT_UNROLL
    for (int row = 0; row < 2; ++row) {
      Packed steps{};
      DT_UNROLL
      for (int i = 0; i < 4 * steps_per_quarter; ++i) {
        const int column =
            quarter * quarter_columns + i / 4 * step_columns + step_column(false, member_index(), i % 4);
        steps.pairs[i / 4] |= rows[row].code(column) << i % 4 * 8;
      }
      store(reinterpret_cast<Half*>(slab + fp8_offset(quarter, row, lane_index())), steps);
    }
  }

 private:
  u32 words_[quarters][2][steps_per_quarter];
};

}  // namespace deltatune::kernels
