// Flash attention (causal) in f32, for cards without tensor cores. A warp keeps sixteen rows' scores and
// accumulator in registers. Queries, keys and values pass through shared memory in thin slices, converted to
// f32 once on the way in, while the next slice is prefetched.
// Grid: KV heads and blocks of rows, key splits, sequences.
#pragma once

#include "kernels/attention/paged_head.cuh"
#include "kernels/tiles/register_prefetch.cuh"
#include "kernels/tiles/scalar_tile.cuh"

namespace deltatune::kernels {

/// A double-buffered GEMM main loop over slices of K. While one is multiplied, the next is prefetched into
/// registers and then stored to the other buffer. `factors(first, i)` reads the operands of step `first + i`,
/// one step before their use. Ends with a barrier.
template <int depth, class Tile, class Fetch, class Deliver, class Factors>
DT_DEVICE void multiply_slices(Tile& tile, int slices, Fetch fetch, Deliver deliver, Factors factors) {
  constexpr int delivery_step = depth * 5 / 8;  // After the loads arrive, and well before the barrier.
  fetch(0);
  deliver(0);
  sync_block();
  auto now = factors(0, 0);
  DT_LOOP
  for (u32 first = 0; first < static_cast<u32>(slices * depth); first += depth) {
    const int slice = first / depth;
    fetch(smaller(slice + 1, slices - 1));
    DT_UNROLL
    for (int step = 0; step < depth; ++step) {
      const bool is_last = step == depth - 1;
      if (step == delivery_step) deliver(slice + 1);
      if (is_last) sync_block();
      const auto next = is_last ? factors(first + depth, 0) : factors(first, step + 1);
      tile.add(now);
      now = next;
    }
  }
  sync_block();
}

template <ScalarAttention config>
class ScalarRows {
  static constexpr auto shared = config.shared();
  static constexpr int threads = config.threads();
  static constexpr int key_block = config.key_block;
  using Scores = ScalarTile<key_block>;
  using Accumulator = ScalarTile<attention_dim>;

 public:
  DT_DEVICE ScalarRows(const AttentionMixer& mixer, int first_row) : mixer_(mixer), first_row_(first_row) {}

  /// Built anew for each use, as the accumulator and scores leave no registers to hold it.
  [[nodiscard]] DT_DEVICE Rows<config.heads> rows() const { return {mixer_, block_x() % config.heads.kv}; }

  /// Q K^T
  [[nodiscard]] DT_DEVICE Scores score(const Half* keys) const {
    constexpr int depth = config.slice_channels;
    const auto q = [](u32 slice) {
      return Matrix<float>{shared_at<float>(shared.queries_and_keys), config.channel_stride()}.from(
          slice % 2 * depth, 0);
    };
    const auto k = [&](int slice) { return q(slice).from(0, config.query_block); };
    // Any order of the channels will do, and this one is free of bank conflicts.
    const auto transposed_into = [](Matrix<float> to) {
      return [=](int row, int channel, const auto& vector) {
        DT_UNROLL
        for (int i = 0; i < vector_size; ++i) *to.at(2 * i + channel / vector_size, row) = widen(vector)[i];
      };
    };

    const Half* queries = rows().query(first_row_);
    RegisterPrefetch<config.query_block, depth, threads> next_q;
    CachePrefetch<config.heads, key_block, depth, threads> next_k;
    Scores scores;
    const auto fetch = [&](int slice) {
      next_q.fetch(queries + slice * depth, attention_dim);
      next_k.fetch_rows(keys, slice * depth);
    };
    const auto deliver = [&](int slice) {
      next_q.deliver(transposed_into(q(slice)));
      next_k.deliver(transposed_into(k(slice)));
    };
    multiply_slices<depth>(scores, attention_dim / depth, fetch, deliver, [&](u32 first, int i) {
      const Matrix<float> from = q(0).from(first % (2 * depth), 0);
      return Scores::factors(load(from.at(i, own_row_) + Scores::first_row()),
                             from.at(i, config.query_block));
    });
    return scores;
  }

  DT_DEVICE void mask(Scores& scores, const KeyBlock& block) const {
    const Rows all = rows();
    const int last = block.first_key + key_block - 1;
    if (last <= block.last_key && all.first_row_to_see(last) <= first_row_) return;
    DT_UNROLL
    for (int j = 0; j < 4 * Scores::runs; ++j) {
      const int key = block.first_key + Scores::column(j);
      const int hidden_from = key > block.last_key
                                  ? vector_size
                                  : all.first_row_to_see(key) - (first_row_ + own_row_ + Scores::first_row());
      scores.by_column[j] =
          vector_of([&](int i) { return i < hidden_from ? masked_score() : scores.by_column[j][i]; });
    }
  }

  /// Turns the scores into softmax weights, and rescales the accumulator to match.
  DT_DEVICE void weigh(Scores& scores) {
    Vector largest = scores.by_column[0];
    DT_UNROLL
    for (const Vector& column : scores.by_column)
      largest = vector_of([&](int i) { return maximum(largest[i], column[i]); });
    const float rescale = raise(totals_, of_own_row(largest, [](float a, float b) { return maximum(a, b); }));
    Vector added{};
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) {
      const int keeper = 2 * i + lane_index() % 2;
      const float row_largest = shuffle(totals_.largest, keeper);
      const float row_rescale = shuffle(rescale, keeper);
      DT_UNROLL
      for (Vector& column : scores.by_column) added[i] += column[i] = weight_of(column[i], row_largest);
      DT_UNROLL
      for (Vector& column : sums_.by_column) column[i] *= row_rescale;
    }
    totals_.sum += of_own_row(added, [](float a, float b) { return a + b; });
    scores.write(weights());
  }

  /// Accumulates P V over the first `keys` keys.
  DT_DEVICE void add(const Half* values, int keys) {
    constexpr int depth = config.slice_keys;
    const auto v = [](u32 slice) {
      return SplitVectors<warp_size>{shared_at<float>(shared.values) + slice % 2 * depth * attention_dim};
    };
    CachePrefetch<config.heads, depth, attention_dim, threads> next;
    const auto fetch = [&](int slice) {
      next.fetch_rows(values + slice * depth * config.heads.cache_stride());
    };
    const auto deliver = [&](int slice) {
      next.deliver([&](int key, int channel, const auto& vector) {
        v(slice).put(key, channel / vector_size, widen(vector));
      });
    };
    multiply_slices<depth>(sums_, ceil_div(keys, depth), fetch, deliver, [&](u32 first, int i) {
      return Accumulator::factors(Scores::read(weights(), first, i),
                                  v(0).row(first % (2 * depth)) + i * attention_dim);
    });
  }

  /// Stages two rows at a time in the weights' buffer, so that the whole warp writes each row.
  DT_DEVICE void finish() const {
    const Rows all = rows();
    const Matrix<float> staged{weights().data, attention_dim};
    for (int i = 0; i < vector_size; ++i) {
      sync_warp();
      sums_.write_row(i, staged.at(Accumulator::first_row() / vector_size, 0));
      sync_warp();
      for (int half = 0; half < 2; ++half) {
        const int row = half * vector_size + i;
        const SoftmaxState totals{shuffle(totals_.largest, 2 * i + half), shuffle(totals_.sum, 2 * i + half)};
        if (first_row_ + own_row_ + row < all.count)
          all.finish(first_row_ + own_row_ + row, Accumulator::read_row(staged.at(half, 0)), totals);
      }
    }
  }

 private:
  /// Reduces each row over its lanes, into the lanes that keep its totals.
  template <class Combine>
  static DT_DEVICE float of_own_row(const Vector& shares, Combine combine) {
    const float of_half_warp = reduce_to_each_lane<vector_size, 2>(shares.values, combine);
    return reduce_lanes<2, warp_size / 2>(of_half_warp, combine);
  }

  /// This warp's softmax weights in shared memory.
  [[nodiscard]] DT_DEVICE typename Scores::Columns weights() const {
    return {shared_at<float>(shared.weights) + own_row_ * key_block};
  }

  const AttentionMixer& mixer_;
  int first_row_;
  /// Not from `warp_index`, whose shuffle the compiler cannot repeat to save a register.
  int own_row_ = static_cast<u32>(thread_index()) / warp_size * Accumulator::rows;
  Accumulator sums_;
  SoftmaxState totals_ = no_keys;  ///< Lanes 2 i and 2 i + 1 keep the totals of their row i.
};

template <ScalarAttention config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  const int first_row = first_row_of_block<config.heads>(config.query_block);
  const int last_row = first_row + config.query_block - 1;
  ScalarRows<config> own(mixer, first_row);
  const KeyBlocks blocks = own.rows().key_blocks(last_row, config.key_block);
  wait_for_previous_kernel();
  release_next_kernel();
  if (first_row >= own.rows().count) return;

  for (int index = blocks.first; index < blocks.first + blocks.count; ++index) {
    auto scores = own.score(PagedHead(own.rows()).keys(own.rows().key_block(index, config.key_block)));
    const Rows rows = own.rows();
    const KeyBlock block = rows.key_block(index, config.key_block);
    own.mask(scores, block);
    own.weigh(scores);
    const int visible = smaller(rows.last_key(last_row), block.last_key) - block.first_key;
    own.add(PagedHead(rows).values(block), smaller(visible + 1, config.key_block));
  }
  own.finish();
}

}  // namespace deltatune::kernels
