#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

/// Where an output tile of a GEMM starts.
struct Tile {
  int row, output;
};

/// Orders a GEMM's output tiles column by column within bands of 2048 rows, so that concurrent blocks share a
/// few rows and columns in L2.
template <int tile_rows, int tile_outputs>
class TileScheduler {
 public:
  DT_DEVICE TileScheduler(int rows, int outputs)
      : down_(ceil_div(rows, tile_rows)), across_(ceil_div(outputs, tile_outputs)) {}

  [[nodiscard]] DT_DEVICE int count() const { return down_ * across_; }

  DT_DEVICE Tile operator[](int index) const {
    constexpr int band = 2048 / tile_rows;
    const int above = index / (band * across_) * band;
    const int height = smaller(band, down_ - above);
    const int within = index - above * across_;
    return {(above + within % height) * tile_rows, within / height * tile_outputs};
  }

 private:
  int down_, across_;
};

}  // namespace deltatune::kernels
