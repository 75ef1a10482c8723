#pragma once

#include "kernels/attention/rows.cuh"
#include "kernels/tiles/register_tile.cuh"

namespace deltatune::kernels {

/// One warp's sixteen rows on their way through the key blocks. Four lanes share a row, and a thread has two.
template <AttentionHeads heads>
class OnlineSoftmax {
 public:
  Sums<attention_dim> sums{};

  DT_DEVICE OnlineSoftmax(const Rows<heads>& rows, int first_row)
      : rows_(rows),
        first_row_(first_row),
        seen_by_all_(rows.last_key(first_row)),
        last_key_{rows.last_key(first_row + row_of_pair(0)), rows.last_key(first_row + row_of_pair(1))} {}

  /// Turns a block's scores into weights. `rescale` must follow before they are added to the sums.
  template <int keys>
  DT_DEVICE void weigh(Sums<keys>& scores, const KeyBlock& block) {
    if (block.first_key + keys - 1 > smaller(seen_by_all_, block.last_key)) {
      scores.update([&](Float2 pair, int i) {
        const int room = smaller(last_key_[i % 2], block.last_key) - block.first_key - column_of_pair(i);
        return Float2{room >= 0 ? pair.x : masked_score(), room >= 1 ? pair.y : masked_score()};
      });
    }
    DT_UNROLL
    for (int half = 0; half < 2; ++half) {
      float largest = maximum(scores.pair(half).x, scores.pair(half).y);
      DT_UNROLL
      for (int i = half + 2; i < scores.pairs; i += 2)
        largest = maximum(largest, maximum(scores.pair(i).x, scores.pair(i).y));
      rescale_[half] = raise(totals_[half], max_lanes<4>(largest));
    }
    scores.update([&](Float2 pair, int i) {
      RowTotals& totals = totals_[i % 2];
      const Float2 weights{weight_of(pair.x, totals.largest), weight_of(pair.y, totals.largest)};
      totals.sum += weights.x + weights.y;
      return weights;
    });
  }

  /// Far into a long row a new largest score is rare, and this costs one vote.
  DT_DEVICE void rescale() {
    if (vote(rescale_[0] != 1 || rescale_[1] != 1) == 0) return;
    sums.update([&](Float2 pair, int i) { return pair * rescale_[i % 2]; });
  }

  /// Writes the gated output by way of `staging`, sixteen rows that are this warp's alone; or this split's
  /// part.
  DT_DEVICE void finish(SharedTile staging) {
    totals_[0].sum = sum_lanes<4>(totals_[0].sum);
    totals_[1].sum = sum_lanes<4>(totals_[1].sum);
    if (const AttentionMixer& mixer = rows_.mixer; mixer.partial_sums != nullptr) {
      if (first_row_ >= rows_.count) return;
      const i64 first = rows_.partial(block_y(), first_row_);
      store_sums(mixer.partial_sums + first * attention_dim, sums);
      if (lane_index() % 4 == 0) {
        mixer.partial_totals[first + row_of_pair(0)] = totals_[0];
        mixer.partial_totals[first + row_of_pair(1)] = totals_[1];
      }
      return;
    }

    const float inverse[2] = {fast_reciprocal(totals_[0].sum), fast_reciprocal(totals_[1].sum)};
    store_operand(staging, operand_of<attention_dim>([&](int i) { return sums.pair(i) * inverse[i % 2]; }));
    sync_warp();
    Packed gates[warp_rows];
    DT_UNROLL
    for (int row = 0; row < warp_rows; ++row)
      gates[row] = rows_.gate(smaller(first_row_ + row, rows_.count - 1));
    DT_UNROLL
    for (int row = 0; row < warp_rows; ++row) {
      if (first_row_ + row < rows_.count)
        rows_.write(first_row_ + row, load(staging.at(row, lane_index() * vector_size)), gates[row]);
    }
  }

 private:
  const Rows<heads>& rows_;
  int first_row_;
  int seen_by_all_;
  int last_key_[2];
  RowTotals totals_[2] = {no_keys, no_keys};
  float rescale_[2] = {1, 1};
};

}  // namespace deltatune::kernels
