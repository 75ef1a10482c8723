// A counting sort of all picks by expert, in one block, which also cuts each expert's rows into tiles. The
// order within a group is that of the atomics. No result depends on it, as a GEMM treats all rows alike.
#pragma once

#include "kernels/moe/launch.hpp"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

/// The sum of `value` over the lanes before this one.
DT_DEVICE int sum_of_earlier_lanes(int value) {
  return static_cast<int>(scan_lanes(static_cast<float>(value), [](float a, float b) { return a + b; })) -
         value;
}

template <SortPicks config>
DT_DEVICE void rank_picks(const SortPicks::Params& params, u32* counts) {
  constexpr int batch = 8;  // Loads in flight.
  for (int first = thread_index(); first < params.count; first += batch * config.threads()) {
    int experts[batch];
    DT_UNROLL
    for (int i = 0; i < batch; ++i)
      experts[i] = params.sorted.picks[smaller(first + i * config.threads(), params.count - 1)].expert;
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      const int index = first + i * config.threads();
      if (index < params.count)
        params.sorted.picks[index].rank = static_cast<int>(fetch_add(counts + experts[i], 1));
    }
  }
}

/// One warp finds where each group's rows and tiles start. A lane takes neighbouring groups.
template <SortPicks config>
DT_DEVICE void place_groups(const SortPicks::Params& params, const int* counts) {
  constexpr int per_lane = ceil_div(config.groups, warp_size);
  const int first = lane_index() * per_lane;
  const int end = smaller(first + per_lane, config.groups);
  int units = 0;
  int tiles = 0;
  for (int group = first; group < end; ++group) {
    units += ceil_div(counts[group], group_alignment);
    tiles += ceil_div(counts[group], params.tile_rows);
  }
  int row = sum_of_earlier_lanes(units) * group_alignment;
  int tile = sum_of_earlier_lanes(tiles);
  for (int group = first; group < end; ++group) {
    params.sorted.first_rows[group] = row;
    params.first_tiles[group] = tile;
    row += round_up(counts[group], group_alignment);
    tile += ceil_div(counts[group], params.tile_rows);
  }
  if (lane_index() == warp_size - 1) params.first_tiles[config.groups] = tile;
}

template <SortPicks config>
DT_DEVICE void run(const SortPicks::Params& params) {
  int* counts = shared_at<int>(0);
  for (int group = thread_index(); group < config.groups; group += config.threads()) counts[group] = 0;
  wait_for_previous_kernel();
  release_next_kernel();
  sync_block();
  rank_picks<config>(params, shared_at<u32>(0));
  sync_block();
  if (thread_index() < warp_size) place_groups<config>(params, counts);
  sync_block();

  for (int group = thread_index(); group < config.groups; group += config.threads()) {
    const int first = params.sorted.first_rows[group];
    const int end = first + counts[group];
    RowTile* tile = params.tiles + params.first_tiles[group];
    for (int row = first; row < end; row += params.tile_rows)
      *tile++ = {row, smaller(end, row + params.tile_rows), group};
  }
}

}  // namespace deltatune::kernels
