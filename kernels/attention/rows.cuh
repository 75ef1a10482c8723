// Indexing shared by all attention kernels: which keys a query row sees, and where its result goes.
#pragma once

#include "kernels/attention/launch.hpp"
#include "kernels/tiles/reduce.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

/// Scales q . k to a base-2 exponent: 256^-1/2 log2(e).
constexpr float score_scale = log2_e / 16;

/// Finite, so that a row that has seen no key yet never computes inf - inf.
constexpr SoftmaxState no_keys{-1e30F, 0};
DT_DEVICE float masked_score() { return float_from_bits(0xff800000U); }

DT_DEVICE float weight_of(float score, float largest) {
  return fast_exp2(score * score_scale - largest * score_scale);
}

/// Updates the row's running maximum, and returns the factor that rescales its accumulator.
DT_DEVICE float raise(SoftmaxState& totals, float score) {
  const float largest = maximum(totals.largest, score);
  const float rescale = fast_exp2((totals.largest - largest) * score_scale);
  totals = {largest, totals.sum * rescale};
  return rescale;
}

struct KeyBlocks {
  int first, count;

  /// One of `parts` runs of them, of which the last may be short or empty.
  [[nodiscard]] DT_DEVICE KeyBlocks share(int part, int parts) const {
    const int each = ceil_div(count, parts);
    return {first + part * each, larger(0, smaller(each, count - part * each))};
  }
};

/// The blocks of a prefix in another sequence's pages are counted first, and the last of them may be cut
/// short.
struct KeyBlock {
  bool in_prefix;
  u32 row;  ///< The first key's row in its page table.
  int first_key;
  int last_key;  ///< The last key that its page table holds.
};

/// The packed query rows of one KV head of one sequence.
template <AttentionHeads heads>
struct Rows {
  const AttentionMixer& mixer;
  int kv_head;
  const SequenceInfo& info = mixer.infos[block_z()];
  int count = info.tokens * heads.group();
  int position = info.position;
  int prefix_tokens = info.prefix_tokens;
  int first_token = info.first_row;

  [[nodiscard]] DT_DEVICE int last_key(int row) const {
    return position + smaller(row, count - 1) / heads.group();
  }
  [[nodiscard]] DT_DEVICE int first_row_to_see(int key) const { return (key - position) * heads.group(); }
  [[nodiscard]] DT_DEVICE i64 index(int row) const {
    return i64{block_z() * heads.kv + kv_head} * mixer.query_rows + row;
  }
  [[nodiscard]] DT_DEVICE Half* query(int row) const { return mixer.queries + index(row) * attention_dim; }

  [[nodiscard]] DT_DEVICE KeyBlock key_block(int block, int size) const {
    constexpr int no_end = 1 << 30;
    const int own_block = block - ceil_div(prefix_tokens, size);
    if (own_block < 0) return {true, static_cast<u32>(block * size), block * size, prefix_tokens - 1};
    return {false, static_cast<u32>(own_block * size), prefix_tokens + own_block * size, no_end};
  }

  /// This thread block's share of the key blocks that rows up to `last_row` see. The grid's y is the key
  /// split.
  [[nodiscard]] DT_DEVICE KeyBlocks key_blocks(int last_row, int size) const {
    const int all = ceil_div(prefix_tokens, size) + (last_key(last_row) - prefix_tokens) / size + 1;
    return KeyBlocks{0, all}.share(block_y(), blocks_in_y());
  }

  [[nodiscard]] DT_DEVICE i64 partial(int split, int row) const {
    return i64{(split * blocks_in_z() + block_z()) * heads.kv + kv_head} * mixer.query_rows + row;
  }

  // In the methods below, a warp holds one row, eight channels per lane.

  [[nodiscard]] DT_DEVICE Packed gate(int row) const {
    return load_packed(mixer.projected + token(row) * heads.projected_width() + heads.gate(head(row)) +
                       lane_index() * vector_size);
  }

  DT_DEVICE void write(int row, const Vector& attended, const Packed& gate) const {
    store(mixer.out + token(row) * heads.out_width() + head(row) * attention_dim + lane_index() * vector_size,
          attended * sigmoid(widen(gate)));
  }

  /// Writes the row's output, or this split's partial result.
  DT_DEVICE void finish(int row, const Vector& sums, SoftmaxState totals) const {
    if (mixer.partial_sums == nullptr) return write(row, sums * fast_reciprocal(totals.sum), gate(row));
    store(mixer.partial_sums + partial(block_y(), row) * attention_dim + lane_index() * vector_size, sums);
    if (lane_index() == 0) mixer.partial_totals[partial(block_y(), row)] = totals;
  }

  [[nodiscard]] DT_DEVICE i64 token(int row) const { return first_token + row / heads.group(); }
  [[nodiscard]] DT_DEVICE int head(int row) const { return kv_head * heads.group() + row % heads.group(); }
};

/// The grid's x counts KV heads and then blocks of rows, in reverse, so that the rows with the most keys
/// start first.
template <AttentionHeads heads>
DT_DEVICE int first_row_of_block(int rows_per_block) {
  return (blocks_in_x() - 1 - block_x()) / heads.kv * rows_per_block;
}

}  // namespace deltatune::kernels
