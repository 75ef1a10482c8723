#pragma once

#include "kernels/moe/launch.hpp"
#include "kernels/tiles/tile_scheduler.cuh"

namespace deltatune::kernels {

/// A TileScheduler for groups of rows that each have their own weights. An expert's tiles are neighbours, so
/// concurrent blocks share its rows and weights in L2. Earlier kernels size the groups, so it waits for them.
template <int tile_outputs>
class GroupedScheduler {
 public:
  static constexpr bool is_grouped = true;

  DT_DEVICE GroupedScheduler(const Groups& groups, int outputs)
      : groups_(groups), across_(ceil_div(outputs, tile_outputs)) {
    wait_for_previous_kernel();
    first_ = *groups.first_tile;
    count_ = (*groups.end_tile - first_) * across_;
  }

  [[nodiscard]] DT_DEVICE int count() const { return count_; }

  DT_DEVICE Tile operator[](int index) const {
    const RowTile rows = groups_.tiles[first_ + index / across_];
    return {rows.row, index % across_ * tile_outputs, rows.end_row, groups_.slots.offset_of(rows.expert)};
  }

 private:
  const Groups& groups_;
  int across_;
  int first_ = 0;
  int count_ = 0;
};

/// For a kernel whose grid has a dimension of its own for the outputs.
DT_DEVICE GroupedScheduler<1> row_tiles_of(const Groups& groups) { return {groups, 1}; }

}  // namespace deltatune::kernels
