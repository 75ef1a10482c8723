// How the sampling kernels load a row's logits, rank them and turn them into weights.
#pragma once

#include "kernels/model/rank.cuh"
#include "kernels/sampling/collective.cuh"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels::sampling {

DT_DEVICE int token_of(u64 rank) { return static_cast<int>(~static_cast<u32>(rank)); }

DT_DEVICE float logit_of(u64 rank) {
  const u32 ordered = rank >> 32;
  return float_from_bits((ordered >> 31) != 0 ? ordered & 0x7fffffffU : ~ordered);
}

/// The first token of this lane's share of a tile.
DT_DEVICE int first_token(int tile) { return tile * tile_logits + lane_index() * vector_size; }

/// What lies past `count` is banned.
DT_DEVICE Vector load_tile(const float* logits, int count, int tile) {
  const int first = first_token(tile);
  if (first + vector_size <= count) return load(logits + first);
  return vector_of([&](int i) { return first + i < count ? logits[first + i] : banned; });
}

/// `visit(logits, tile)` for every `stride`th tile. Each is prefetched while the previous one is visited.
template <class Visit>
DT_DEVICE void for_tiles(const Row& row, int first, int stride, Visit visit) {
  const float* from = row.logits();
  const int tokens = row.tokens;
  Vector next = load_tile(from, tokens, first);
  for (int tile = first; tile * tile_logits < tokens; tile += stride) {
    const Vector logits = next;
    next = load_tile(from, tokens, tile + stride);
    visit(logits, tile);
  }
}

/// A warp visits the rank of each token of a tile whose logit is `wanted` and not banned. Few are, so they
/// are read again from `from`, which spares the registers and eight copies of `visit`.
template <class Wanted, class Visit>
DT_DEVICE void visit_tile(const float* from, const Vector& logits, int tile, Wanted wanted, Visit visit) {
  u32 left = 0;
  DT_UNROLL
  for (int i = 0; i < vector_size; ++i) left |= wanted(logits[i]) && logits[i] != banned ? 1U << i : 0;
  for (; left != 0; left &= left - 1) {
    const int token = first_token(tile) + lowest_bit(left);
    visit(rank_of(from[token], token));
  }
}

/// The ranks from `floor` up. Only the tiles whose `best` reaches it are read.
DT_DEVICE auto ranks_from(u64 floor, const Row& row, const float* logits, u64 TileSummary::*best) {
  return [=, &row](auto visit) {
    const auto reaches_floor = [least = logit_of(floor)](float logit) { return logit >= least; };
    // Likely tokens crowd at the low ids, so neighbouring tiles go to different warps.
    for (int first = warp_index(); first < row.tile_count(); first += block_threads) {
      const int own = first + lane_index() * warp_size;
      for (u32 left = vote(own < row.tile_count() && row.tiles[own].*best >= floor); left != 0;
           left &= left - 1) {
        const int tile = first + lowest_bit(left) * warp_size;
        visit_tile(logits, load_tile(logits, row.tokens, tile), tile, reaches_floor, [&](u64 rank) {
          if (rank >= floor) visit(rank);
        });
      }
    }
  };
}

/// The ranks of the `count` likeliest tokens, and of a few more: none can be below the best of `count` tiles.
DT_DEVICE auto shortlist(int count, const Row& row, const float* logits, u64 TileSummary::*best) {
  const auto maxima = listed(row.tile_count(), [&](int tile) { return row.tiles[tile].*best; });
  const u64 floor = count <= row.tile_count() ? last_of_top(maxima, count) : rank_of(banned, 0);
  return pooled(ranks_from(floor, row, logits, best));
}

DT_DEVICE u64 best_rank(const Row& row) {
  u64 best = 0;
  for (int tile = thread_index(); tile < row.tile_count(); tile += block_threads)
    best = Max{}(best, row.tiles[tile].best);
  return over_block<Max>(best);
}

/// Turns a logit into its weight: the unnormalised probability at the row's temperature, in fixed point.
class Scales {
 public:
  DT_DEVICE explicit Scales(const Row& row)
      : largest_(logit_of(best_rank(row))),
        temperature_(row.temperature),
        min_weight_(row.min_p * full_weight) {}

  [[nodiscard]] DT_DEVICE float largest() const { return largest_; }

  [[nodiscard]] DT_DEVICE u64 weight(float logit) const {
    return exponential((logit - largest_) / temperature_) * full_weight;
  }

  [[nodiscard]] DT_DEVICE u64 if_over_min_p(u64 weight) const { return weight >= min_weight_ ? weight : 0; }
  [[nodiscard]] DT_DEVICE u64 weight_over_min_p(float logit) const { return if_over_min_p(weight(logit)); }

 private:
  float largest_, temperature_;
  u64 min_weight_;
};

/// Spreads the bins evenly over the logits that have a weight. The last bin takes all that are lower.
class Binning {
 public:
  DT_DEVICE Binning(const Row& row, float largest) : largest_(largest) {
    constexpr float weightless = 28;  // exp(-28) is less than 1 / full_weight.
    float least = largest;
    for (int tile = thread_index(); tile < row.tile_count(); tile += block_threads)
      least = Min{}(least, row.tiles[tile].least);
    const float reach = Min{}(largest - over_block<Min>(least), weightless * row.temperature);
    scale_ = last / Min{}(Max{}(reach, 1e-30F), 1e30F);
  }

  [[nodiscard]] DT_DEVICE int bin_of(float logit) const { return static_cast<int>(depth(logit)); }

  /// Avoids a float-to-int conversion, which is slow.
  [[nodiscard]] DT_DEVICE bool is_in(float bin, float logit) const {
    return depth(logit) >= bin && depth(logit) < bin + 1;
  }

 private:
  static constexpr float last = bins - 1;

  [[nodiscard]] DT_DEVICE float depth(float logit) const { return Min{}((largest_ - logit) * scale_, last); }

  float largest_, scale_;
};

}  // namespace deltatune::kernels::sampling
