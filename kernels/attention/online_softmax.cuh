#pragma once

#include "kernels/attention/rows.cuh"
#include "kernels/tiles/register_tile.cuh"

namespace deltatune::kernels {

/// The online softmax and accumulator of one warp's sixteen rows. Four lanes share a row; a thread has two
/// rows.
template <AttentionHeads heads>
class OnlineSoftmax {
 public:
  Accumulator<attention_dim> sums{};

  DT_DEVICE OnlineSoftmax(const Rows<heads>& rows, int first_row) : rows_(rows), first_row_(first_row) {}

  /// Turns a block's scores into softmax weights. Call `rescale` before accumulating P V.
  template <int keys>
  DT_DEVICE void weigh(Accumulator<keys>& scores, const KeyBlock& block) {
    observe(scores, block);
    exponentiate(scores);
  }

  /// The first half of `weigh`, and all that `rescale` needs: masks the scores and updates each row's
  /// maximum.
  template <int keys>
  DT_DEVICE void observe(Accumulator<keys>& scores, const KeyBlock& block) {
    mask(scores, block);
    DT_UNROLL
    for (int half = 0; half < 2; ++half) {
      float largest = maximum(scores.pair(half).x, scores.pair(half).y);
      DT_UNROLL
      for (int i = half + 2; i < scores.pairs; i += 2)
        largest = maximum(largest, maximum(scores.pair(i).x, scores.pair(i).y));
      rescale_[half] = raise(totals_[half], max_lanes<4>(largest));
    }
  }

  template <int keys>
  DT_DEVICE void exponentiate(Accumulator<keys>& scores) {
    scores.update([&](Float2 pair, int i) {
      SoftmaxState& totals = totals_[i % 2];
      const Float2 weights{weight_of(pair.x, totals.largest), weight_of(pair.y, totals.largest)};
      totals.sum += weights.x + weights.y;
      return weights;
    });
  }

  /// Late in a long row a new maximum is rare, and this then costs only a warp vote.
  DT_DEVICE void rescale() {
    if (vote(rescale_[0] != 1 || rescale_[1] != 1) == 0) return;
    sums.update([&](Float2 pair, int i) { return pair * rescale_[i % 2]; });
  }

  /// The totals of this thread's upper or lower row. The whole warp calls it.
  [[nodiscard]] DT_DEVICE SoftmaxState totals(int half) const {
    return {totals_[half].largest, sum_lanes<4>(totals_[half].sum)};
  }

  /// Writes the gated output through `staging`, sixteen rows private to this warp. With key splits, writes
  /// this split's partial result instead.
  DT_DEVICE void finish(SharedTile staging) { finish(staging, rows_, first_row_); }

  /// The same, for a kernel that rebuilds its Rows so as not to keep them in registers.
  DT_DEVICE void finish(SharedTile staging, const Rows<heads>& rows, int first_row) {
    totals_[0] = totals(0);
    totals_[1] = totals(1);
    if (const AttentionMixer& mixer = rows.mixer; mixer.partial_sums != nullptr) {
      if (first_row >= rows.count) return;
      const i64 first = rows.partial(block_y(), first_row);
      store_accumulator(mixer.partial_sums + first * attention_dim, sums);
      if (lane_index() % 4 == 0) {
        mixer.partial_totals[first + row_of_pair(0)] = totals_[0];
        mixer.partial_totals[first + row_of_pair(1)] = totals_[1];
      }
      return;
    }

    const float inverse[2] = {fast_reciprocal(totals_[0].sum), fast_reciprocal(totals_[1].sum)};
    store_fragment(staging, fragment_of<attention_dim>([&](int i) { return sums.pair(i) * inverse[i % 2]; }));
    sync_warp();
    Packed gates[warp_rows];
    DT_UNROLL
    for (int row = 0; row < warp_rows; ++row)
      gates[row] = rows.gate(smaller(first_row + row, rows.count - 1));
    DT_UNROLL
    for (int row = 0; row < warp_rows; ++row) {
      if (first_row + row < rows.count)
        rows.write(first_row + row, load(staging.at(row, lane_index() * vector_size)), gates[row]);
    }
  }

 private:
  /// The causal mask. Distances are in packed query rows, so one key counts as `heads.group()` of them.
  template <int keys>
  DT_DEVICE void mask(Accumulator<keys>& scores, const KeyBlock& block) const {
    const int before_diagonal = first_row_ - rows_.first_row_to_see(block.first_key);
    const int before_end = smaller(block.last_key - block.first_key, keys) * heads.group();
    if (smaller(before_diagonal, before_end) >= (keys - 1) * heads.group()) return;
    scores.update([&](Float2 pair, int i) {
      const int room =
          smaller(before_diagonal + row_of_pair(i), before_end) - column_of_pair(i) * heads.group();
      return Float2{room >= 0 ? pair.x : masked_score(), room >= heads.group() ? pair.y : masked_score()};
    });
  }

  const Rows<heads>& rows_;
  int first_row_;
  SoftmaxState totals_[2] = {no_keys, no_keys};
  float rescale_[2] = {1, 1};
};

}  // namespace deltatune::kernels
