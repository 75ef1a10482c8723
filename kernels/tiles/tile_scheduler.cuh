#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

/// Where an output tile of a GEMM starts.
struct Tile {
  int row, output;
  int end_row = 0;  ///< The end of the rows that share its weights.
  i64 weights = 0;  ///< Where those start: in rows of a tensor map, or else in bytes.
};

/// Orders a GEMM's output tiles column by column within bands of 2048 rows, so that concurrent blocks share a
/// few rows and columns in L2.
template <int tile_rows, int tile_outputs>
class TileScheduler {
 public:
  static constexpr bool is_grouped = false;

  DT_DEVICE TileScheduler(int rows, int outputs)
      : rows_(rows), down_(ceil_div(rows, tile_rows)), across_(ceil_div(outputs, tile_outputs)) {}

  [[nodiscard]] DT_DEVICE int count() const { return down_ * across_; }

  DT_DEVICE Tile operator[](int index) const {
    constexpr int band = 2048 / tile_rows;
    const int above = index / (band * across_) * band;
    const int height = smaller(band, down_ - above);
    const int within = index - above * across_;
    return {(above + within % height) * tile_rows, within / height * tile_outputs, rows_};
  }

 private:
  int rows_, down_, across_;
};

}  // namespace deltatune::kernels
