#pragma once

#include "kernels/arch/tma.cuh"
#include "kernels/tiles/register_tile.cuh"

namespace deltatune::kernels {

/// A warp stores its 16 rows of results by TMA, in boxes of 64 columns, through two buffers of its own.
template <bool adds>
class BoxWriter {
 public:
  DT_DEVICE BoxWriter(int shared_offset, int warp, const TensorMap& map)
      : offset_(shared_offset), warp_(warp), map_(map) {}

  /// `fill(box)` writes the results into a SharedTile.
  template <class Fill>
  DT_DEVICE void write(int row, int column, Fill fill) {
    const SharedTile box = tile_at(offset_, warp_rows).from((2 * warp_ + boxes_++ % 2) * warp_rows, 0);
    if (lane_index() == 0) wait_for_stores<1>();
    sync_warp();
    fill(box);
    publish_shared_writes();
    sync_warp();
    if (lane_index() == 0) tma_store<adds>(map_, row, column, box.data);
  }

  /// The buffers must outlive their stores.
  static DT_DEVICE void finish() {
    if (lane_index() == 0) wait_for_stores<0>();
  }

 private:
  int offset_, warp_;
  const TensorMap& map_;
  u32 boxes_ = 0;
};

}  // namespace deltatune::kernels
