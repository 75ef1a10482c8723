// Attention with one warp per query row and eight channels per lane.
#pragma once

#include "kernels/attention/paged_head.cuh"

namespace deltatune::kernels {

/// One row's accumulator and online softmax state, over some of its keys.
struct PartialRow {
  Vector sums{};
  SoftmaxState totals = no_keys;

  DT_DEVICE void absorb(const Vector& other_sums, SoftmaxState other) {
    const float rescale = raise(totals, other.largest);
    const float weight = fast_exp2((other.largest - totals.largest) * score_scale);
    sums = sums * rescale + other_sums * weight;
    totals.sum += other.sum * weight;
  }
};

template <AttentionHeads heads>
class KeyBatch {
  using Row = CacheRow<heads.kv_bits>;

 public:
  static constexpr int size = 8;

  /// Loads the block's keys and values. Those after `last_key` will be masked.
  DT_DEVICE KeyBatch(const PagedHead<heads>& cache, const KeyBlock& block, int last_key)
      : last_visible_(smaller(last_key, block.last_key) - block.first_key) {
    const Half* keys = cache.keys(block);
    const Half* values = cache.values(block);
    DT_UNROLL
    for (int i = 0; i < size; ++i) {
      keys_[i] = Row::read(keys + i * heads.cache_stride(), lane_index() * vector_size);
      values_[i] = Row::read(values + i * heads.cache_stride(), lane_index() * vector_size);
    }
  }

  DT_DEVICE void add_to(PartialRow& row, const Vector& q) const {
    float scores[size];
    float largest = masked_score();
    DT_UNROLL
    for (int i = 0; i < size; ++i) {
      const float score = sum_lanes(dot(q, widen(keys_[i])));
      scores[i] = i <= last_visible_ ? score : masked_score();
      largest = maximum(largest, scores[i]);
    }
    row.sums = row.sums * raise(row.totals, largest);
    DT_UNROLL
    for (int i = 0; i < size; ++i) {
      const float weight = weight_of(scores[i], row.totals.largest);
      row.totals.sum += weight;
      row.sums = row.sums + widen(values_[i]) * weight;
    }
  }

 private:
  int last_visible_;
  typename Row::Stored keys_[size], values_[size];
};

}  // namespace deltatune::kernels
