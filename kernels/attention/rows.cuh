// What every attention kernel knows of its rows: which keys they see, and where their results go.
#pragma once

#include "kernels/attention/launch.hpp"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

/// From q . k to the exponent of two: 256^-1/2 log2(e).
constexpr float score_scale = log2_e / 16;

/// Finite, so that a row that has seen no key yet never computes inf - inf.
constexpr RowTotals no_keys{-1e30F, 0};
DT_DEVICE float masked_score() { return float_from_bits(0xff800000U); }

DT_DEVICE float weight_of(float score, float largest) {
  return fast_exp2(score * score_scale - largest * score_scale);
}

/// Raises the row's largest score if need be, and returns what the sums so far must be scaled by.
DT_DEVICE float raise(RowTotals& totals, float score) {
  const float largest = maximum(totals.largest, score);
  const float rescale = fast_exp2((totals.largest - largest) * score_scale);
  totals = {largest, totals.sum * rescale};
  return rescale;
}

struct KeyBlocks {
  int first, count;
};

/// The blocks of the shared cache are counted first, and the last of them may be cut short.
struct KeyBlock {
  bool is_shared;
  int row;  ///< In its cache.
  int first_key;
  int last_key;  ///< Of its cache.
};

/// The packed query rows of one KV head of one sequence.
template <AttentionHeads heads>
struct Rows {
  const AttentionMixer& mixer;
  int kv_head;
  const Step& step = mixer.steps[block_z()];
  int count = step.tokens * heads.group();
  int position = step.position;
  int shared_tokens = step.shared_tokens;
  int first_token = step.first_row;

  [[nodiscard]] DT_DEVICE int last_key(int row) const {
    return position + smaller(row, count - 1) / heads.group();
  }
  [[nodiscard]] DT_DEVICE int first_row_to_see(int key) const { return (key - position) * heads.group(); }
  [[nodiscard]] DT_DEVICE i64 index(int row) const {
    return i64{block_z() * heads.kv + kv_head} * mixer.query_rows + row;
  }
  [[nodiscard]] DT_DEVICE Half* query(int row) const { return mixer.queries + index(row) * attention_dim; }

  /// Rows of a cache, counted through all its matrices.
  [[nodiscard]] DT_DEVICE i64 key_row(const CacheSpan& cache) const {
    return mixer.layer * cache.layer_rows + kv_head * cache.rows;
  }
  [[nodiscard]] DT_DEVICE i64 value_row(const CacheSpan& cache) const {
    return key_row(cache) + heads.kv * cache.rows;
  }

  [[nodiscard]] DT_DEVICE KeyBlock key_block(int block, int size) const {
    constexpr int no_end = 1 << 30;
    const int own_block = block - ceil_div(shared_tokens, size);
    if (own_block < 0) return {true, block * size, block * size, shared_tokens - 1};
    return {false, own_block * size, shared_tokens + own_block * size, no_end};
  }

  /// This block's share of the key blocks that rows up to `last_row` see. The grid's y splits the keys.
  [[nodiscard]] DT_DEVICE KeyBlocks key_blocks(int last_row, int size) const {
    const int all = ceil_div(shared_tokens, size) + (last_key(last_row) - shared_tokens) / size + 1;
    const int share = ceil_div(all, blocks_in_y());
    return {block_y() * share, larger(0, smaller(share, all - block_y() * share))};
  }

  [[nodiscard]] DT_DEVICE i64 partial(int split, int row) const {
    return i64{split * blocks_in_z()} * heads.kv * mixer.query_rows + index(row);
  }

  // In the rest a warp holds one row, a vector a lane.

  [[nodiscard]] DT_DEVICE Packed gate(int row) const {
    return load_packed(mixer.projected + token(row) * heads.projected_width() + heads.gate(head(row)) +
                       lane_index() * vector_size);
  }

  DT_DEVICE void write(int row, const Vector& attended, const Packed& gate) const {
    store(mixer.out + token(row) * heads.out_width() + head(row) * attention_dim + lane_index() * vector_size,
          attended * sigmoid(widen(gate)));
  }

  /// Writes the row's output, or this split's part of it.
  DT_DEVICE void finish(int row, const Vector& sums, RowTotals totals) const {
    if (mixer.partial_sums == nullptr) return write(row, sums * fast_reciprocal(totals.sum), gate(row));
    store(mixer.partial_sums + partial(block_y(), row) * attention_dim + lane_index() * vector_size, sums);
    if (lane_index() == 0) mixer.partial_totals[partial(block_y(), row)] = totals;
  }

  [[nodiscard]] DT_DEVICE i64 token(int row) const { return first_token + row / heads.group(); }
  [[nodiscard]] DT_DEVICE int head(int row) const { return kv_head * heads.group() + row % heads.group(); }
};

/// Where the keys and values of a KV head are. The Step is read once, and not again for each block.
class CachedHead {
 public:
  template <AttentionHeads heads>
  explicit DT_DEVICE CachedHead(const Rows<heads>& rows)
      : shared_(matrices(rows, rows.step.shared_cache)), own_(matrices(rows, rows.step.cache)) {}

  [[nodiscard]] DT_DEVICE Half* keys(const KeyBlock& block) const {
    return (block.is_shared ? shared_.keys : own_.keys) + i64{block.row} * attention_dim;
  }
  [[nodiscard]] DT_DEVICE Half* values(const KeyBlock& block) const {
    return keys(block) + i64{block.is_shared ? shared_.rows_to_values : own_.rows_to_values} * attention_dim;
  }

 private:
  struct Matrices {
    Half* keys;
    int rows_to_values;
  };

  template <AttentionHeads heads>
  static DT_DEVICE Matrices matrices(const Rows<heads>& rows, const CacheSpan& cache) {
    return {cache.data + rows.key_row(cache) * attention_dim, heads.kv * static_cast<int>(cache.rows)};
  }

  Matrices shared_, own_;
};

/// The grid's x counts KV heads and then blocks of rows, backwards, so that the longest rows start first.
template <AttentionHeads heads>
DT_DEVICE int first_row_of_block(int rows_per_block) {
  return (blocks_in_x() - 1 - block_x()) / heads.kv * rows_per_block;
}

}  // namespace deltatune::kernels
