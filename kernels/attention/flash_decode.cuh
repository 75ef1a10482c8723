// Attention of a few query rows to a quantised cache, on mma.sync. All warps have the same sixteen rows. Each
// streams its own share of the keys through its own pipeline, and dequantizes them straight into B fragments,
// so the main loop has no block barrier. An MMA may take the channels in any order, so a lane takes those
// that it can read in whole vectors. Grid: KV heads and blocks of rows, key splits, sequences.
#pragma once

#include "kernels/attention/key_batch.cuh"
#include "kernels/attention/online_softmax.cuh"

namespace deltatune::kernels {

/// One warp's pipeline. Step 2 b brings the keys of its block b into shared memory, as they are stored, and
/// the next step the values. A row is 17 vectors long, which spreads a column over the banks.
template <FlashDecode config>
class WarpPipeline {
  static constexpr int slots = 2 * config.stages;
  static constexpr int vectors = config.block_bytes / sizeof(Packed);
  static constexpr int rounds = ceil_div(vectors, warp_size);
  static constexpr bool in_background = DT_SM >= 80;
  static_assert(in_background || slots == 2, "the registers prefetch one block");

 public:
  DT_DEVICE WarpPipeline(const Rows<config.heads>& rows, KeyBlocks blocks, int offset)
      : rows_(rows), blocks_(blocks), offset_(offset) {
    if (blocks.count > 0) cursor_.seek(rows, rows.key_block(blocks.first, config.key_block));
  }

  DT_DEVICE void start() {
    DT_UNROLL
    for (int step = 0; step < slots - 1; ++step) request(step);
  }

  /// Waits for this step and requests a later one, into the slot of the step before.
  DT_DEVICE const Half* receive(u32 step) {
    wait_for_copies<slots - 2>();
    if constexpr (!in_background)
      for_each_vector([&](int round, int at) { store(slot(step) + at, held_[round]); });
    sync_warp();
    request(step + slots - 1);
    return slot(step);
  }

 private:
  [[nodiscard]] DT_DEVICE Half* slot(u32 step) const {
    return shared_at<Half>(offset_ + step % slots * config.block_bytes);
  }

  template <class Visit>
  static DT_DEVICE void for_each_vector(Visit visit) {
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const int vector = round * warp_size + lane_index();
      if (round < vectors / warp_size || vector < vectors) visit(round, vector * vector_size);
    }
  }

  DT_DEVICE void request(u32 step) {
    const int block = step / 2;
    const bool is_values = step % 2 == 1;
    if (block < blocks_.count) {
      const Half* from = is_values ? cursor_.values() : cursor_.keys;
      for_each_vector([&](int round, int at) {
        if constexpr (in_background) {
          copy_async(slot(step) + at, from + at);
        } else {
          held_[round] = load_packed(from + at);
        }
      });
    }
    commit_copies();
    if (is_values && block + 1 < blocks_.count)
      cursor_.advance<config.key_block>(rows_, blocks_.first + block + 1);
  }

  const Rows<config.heads>& rows_;
  KeyBlocks blocks_;
  int offset_;
  KeyBlockCursor cursor_;
  Packed held_[rounds] = {};
};

template <FlashDecode config>
struct DecodeWarp {
  static constexpr AttentionHeads heads = config.heads;
  static constexpr auto shared = config.shared();
  static constexpr int stride = heads.cache_stride();
  static constexpr int depth = 16;  ///< Of an MMA. It is also the number of codes in a vector.
  using Row = CacheRow<8>;

  static DT_DEVICE int quad() { return lane_index() / 4; }
  static DT_DEVICE int in_quad() { return lane_index() % 4; }

  /// The first of the four channels that this lane gives to an MMA of Q K^T. It has whole groups.
  static DT_DEVICE int key_channel(int mma) {
    return (in_quad() + mma / 8 * 4) * QuantisedKv::group + mma % 8 * 4;
  }

  /// The channel in a column of an MMA of P V.
  static DT_DEVICE int value_channel(int mma, int column) { return (column + mma / 16 * 8) * 16 + mma % 16; }

  /// This lane's A fragment for an MMA of Q K^T.
  static DT_DEVICE Half* query_fragment(int mma) {
    return shared_at<Half>(shared.q) + (mma * warp_size + lane_index()) * vector_size;
  }

  static DT_DEVICE void stage_queries(const Half* queries, int warp) {
    DT_UNROLL
    for (int first = 0; first < attention_dim / depth; first += config.warps) {
      Packed fragment;
      DT_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Half* pair = queries + row_of_pair(i) * attention_dim + key_channel(first + warp) + i / 2 * 2;
        fragment.pairs[i] = *reinterpret_cast<const u32*>(pair);
      }
      store(query_fragment(first + warp), fragment);
    }
  }

  /// Q K^T. A lane has one key of every eight.
  static DT_DEVICE Accumulator<config.key_block> score(const Half* keys) {
    Accumulator<config.key_block> scores{};
    DT_UNROLL
    for (int first = 0; first < attention_dim / depth; first += 4) {
      const Codes own[] = {{keys + quad() * stride, key_channel(first)},
                           {keys + (quad() + 8) * stride, key_channel(first)}};
      DT_UNROLL
      for (int word = 0; word < 4; ++word) {
        const Packed q = load_packed(query_fragment(first + word));
        DT_UNROLL
        for (int i = 0; i < 2; ++i) {
          const auto pair = [&](int at) { return pack(own[i][4 * word + at], own[i][4 * word + at + 1]); };
          mma(scores.values + 4 * i, q.pairs, pair(0), pair(2));
        }
      }
    }
    return scores;
  }

  /// Accumulates P V. A lane has the values of the four keys that it has weights of.
  static DT_DEVICE void add(Accumulator<attention_dim>& sums, const Fragment<config.key_block>& weights,
                            const Half* values) {
    values += 2 * in_quad() * stride;
    DT_UNROLL
    for (int first = 0; first < attention_dim / 8; first += depth) {
      const int channel = value_channel(first, quad());
      const Codes own[] = {{values, channel},
                           {values + stride, channel},
                           {values + 8 * stride, channel},
                           {values + 9 * stride, channel}};
      DT_UNROLL
      for (int i = 0; i < depth; ++i)
        mma(sums.values + 4 * (first + i), weights.pairs, pack(own[0][i], own[1][i]),
            pack(own[2][i], own[3][i]));
    }
  }

  /// Merges the warps' results for the upper or lower eight rows, through the memory of their pipelines.
  template <int half>
  static DT_DEVICE void finish(const Rows<heads>& rows, int first_row, const OnlineSoftmax<heads>& softmax,
                               int warp) {
    first_row += 8 * half;
    if (first_row >= rows.count) return;
    auto* totals = shared_at<SoftmaxState>(shared.totals);
    const SoftmaxState own_totals = softmax.totals(half);
    sync_block();
    if (in_quad() == 0) totals[warp * 8 + quad()] = own_totals;
    DT_UNROLL
    for (int first = 0; first < attention_dim / 8; first += vector_size) {
      DT_UNROLL
      for (int column = 0; column < 2; ++column) {
        store(staged(warp, quad(), value_channel(first, 2 * in_quad() + column)),
              vector_of([&](int i) { return softmax.sums.values[4 * (first + i) + 2 * half + column]; }));
      }
    }
    sync_block();
    for (int row = warp; row < smaller(8, rows.count - first_row); row += config.warps) {
      PartialRow merged;
      DT_UNROLL
      for (int other = 0; other < config.warps; ++other)
        merged.absorb(load(staged(other, row, lane_index() * vector_size)), totals[other * 8 + row]);
      rows.finish(first_row + row, merged.sums, merged.totals);
    }
  }

 private:
  /// Sixteen channels of a row.
  struct Codes {
    DT_DEVICE Codes(const Half* row, int channel)
        : bytes(load_packed(row + Row::codes_at(channel))), scale(row[Row::scale_at(channel)].bits) {}

    DT_DEVICE float operator[](int i) const { return scale.value(bytes.pairs[i / 4], i % 4); }

    Packed bytes;
    GroupScale scale;
  };

  /// Padded and swizzled, so that the stores are free of bank conflicts.
  static DT_DEVICE float* staged(int warp, int row, u32 channel) {
    constexpr int width = attention_dim + 4;
    static_assert(8 * width * sizeof(float) <= config.pipeline_bytes());
    return shared_at<float>(shared.pipelines + warp * config.pipeline_bytes()) + row * width +
           (channel ^ channel / 32 % 4 * vector_size);
  }
};

template <FlashDecode config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  constexpr AttentionHeads heads = config.heads;
  static_assert(heads.is_quantised());
  using Warp = DecodeWarp<config>;

  const Rows<heads> rows{mixer, block_x() % heads.kv};
  const int first_row = first_row_of_block<heads>(config.query_block);
  const int warp = warp_index();
  const KeyBlocks blocks =
      rows.key_blocks(first_row + config.query_block - 1, config.key_block).share(warp, config.warps);
  WarpPipeline<config> pipeline(rows, blocks, config.shared().pipelines + warp * config.pipeline_bytes());
  wait_for_previous_kernel();
  release_next_kernel();
  if (first_row >= rows.count) return;

  pipeline.start();
  Warp::stage_queries(rows.query(first_row), warp);
  sync_block();
  OnlineSoftmax<heads> softmax(rows, first_row);
  for (int block = 0; block < blocks.count; ++block) {
    auto scores = Warp::score(pipeline.receive(2 * block));
    const Half* values = pipeline.receive(2 * block + 1);
    softmax.observe(scores, rows.key_block(blocks.first + block, config.key_block));
    softmax.rescale();
    softmax.exponentiate(scores);
    Warp::add(softmax.sums, rounded(scores), values);
  }
  Warp::template finish<0>(rows, first_row, softmax, warp);
  Warp::template finish<1>(rows, first_row, softmax, warp);
}

}  // namespace deltatune::kernels
