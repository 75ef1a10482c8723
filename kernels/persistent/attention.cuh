// The attention mixer of one token, spread over the blocks of the persistent step.
#pragma once

#include "kernels/attention/key_batch.cuh"
#include "kernels/attention/rope.cuh"
#include "kernels/persistent/mailbox.cuh"

namespace deltatune::kernels {

/// One query head's attention to one split of the cached keys, dealt round-robin to the warps. The first
/// split also has the token's own key. The constructor starts the loads that do not depend on the projection.
template <PersistentStep config>
class KeySplit {
  static constexpr AttentionHeads heads = config.shape.attention;
  static constexpr int splits = config.shape.key_splits;
  using Batch = KeyBatch<heads>;
  using Row = CacheRow<heads.kv_bits>;
  static_assert(PersistentStep::workers == attention_dim, "each thread posts one channel");

 public:
  static constexpr int count = heads.queries * splits;
  static constexpr int spare_tiles = 5;  ///< Weight tiles that it leaves registers for.

  DT_DEVICE KeySplit(const AttentionMixer& mixer, int index) : mixer_(mixer), index_(index) {}

  DT_DEVICE void attend(Half* totals) {
    const AttentionWeights& weights = mixer_.weights;
    const bool has_own_key = first_block_ == 0;
    const Vector norms[] = {load(weights.query_norm + channel_), load(weights.key_norm + channel_)};
    const int columns[] = {heads.q(head_), heads.k(rows_.kv_head), heads.v(rows_.kv_head)};
    Packed mail[3];
    collect(mail, [&](int i) {
      return i == 0 || has_own_key ? mixer_.projected + columns[i] + channel_ : nullptr;
    });

    const Vector q = rope_(head_norm(mail[0], norms[0], weights.epsilon));
    PartialRow row;
    for (int block = first_block_; block < blocks_; block += splits * PersistentStep::warps) {
      if (block > first_block_) batch_ = batch(block);
      batch_.add_to(row, q);
    }
    if (has_own_key) {
      const auto k = Row::encode(rope_(head_norm(mail[1], norms[1], weights.epsilon)));
      const auto v = Row::encode(mail[2]);
      row.absorb(widen(v), {sum_lanes(dot(q, widen(k))), 1});
      if (head_ % heads.group() == 0) cache(k, v);
    }
    post_all_warps(row, totals + index_ * vector_size);
  }

 private:
  [[nodiscard]] DT_DEVICE Batch batch(int block) const {
    return {cache_, rows_.key_block(block, Batch::size), rows_.position - 1};
  }

  DT_DEVICE void cache(const typename Row::Stored& k, const typename Row::Stored& v) const {
    const KeyBlock own = rows_.key_block(rows_.position, 1);
    Row::write(cache_.keys(own), channel_, k);
    Row::write(cache_.values(own), channel_, v);
  }

  /// The largest score is posted as a Half, so the sum is made relative to the rounded value.
  DT_DEVICE void post_all_warps(const PartialRow& row, Half* totals) const {
    auto* sums = shared_at<float>(config.shared().sums);
    auto* of_warps = shared_at<SoftmaxState>(config.shared().totals);
    sync_workers();
    store(sums + warp_ * attention_dim + channel_, row.sums);
    if (lane_index() == 0) of_warps[warp_] = row.totals;
    sync_workers();

    float largest = no_keys.largest;
    DT_UNROLL
    for (int warp = 0; warp < PersistentStep::warps; ++warp)
      largest = maximum(largest, of_warps[warp].largest);
    float value = 0;
    float sum = 0;
    DT_UNROLL
    for (int warp = 0; warp < PersistentStep::warps; ++warp) {
      const float weight = fast_exp2((of_warps[warp].largest - largest) * score_scale);
      value += weight * sums[warp * attention_dim + thread_index()];
      sum += weight * of_warps[warp].sum;
    }
    post(mixer_.out + index_ * attention_dim + thread_index(), sum == 0 ? 0 : value * fast_reciprocal(sum));
    if (thread_index() >= vector_size) return;
    const float rounded = unpack(pack(largest, 0)).x;
    post(totals + thread_index(), thread_index() == 0 ? rounded
                                  : sum == 0          ? 0
                                                      : sum * weight_of(largest, rounded));
  }

  const AttentionMixer& mixer_;
  int index_;
  int head_ = index_ / splits;
  int warp_ = thread_index() / warp_size;
  int channel_ = lane_index() * vector_size;
  Rows<heads> rows_{mixer_, head_ / heads.group()};
  PagedHead<heads> cache_{rows_};
  int blocks_ = ceil_div(rows_.prefix_tokens, Batch::size) +
                ceil_div(rows_.position - rows_.prefix_tokens, Batch::size);
  int first_block_ = warp_ * splits + index_ % splits;
  Rope<config.shape.rotary_dim> rope_{mixer_.weights.turns_per_position, rows_.position};
  Batch batch_ = batch(first_block_ < blocks_ ? first_block_ : 0);
};

}  // namespace deltatune::kernels
