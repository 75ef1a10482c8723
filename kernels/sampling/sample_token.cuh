// Samples a token. A block takes a row, and sorts nothing. Top-k, top-p and min-p each keep a prefix of the
// ranking, so each is just a limit on the total weight, and the sample is the token at a point below that
// total.
#pragma once

#include "kernels/sampling/philox.hpp"
#include "kernels/sampling/tokens.cuh"

namespace deltatune::kernels {
namespace sampling {

template <class Ranks>
DT_DEVICE u64 weight_of_highest(Ranks ranks, int count, const Scales& scales) {
  const u64 last = last_of_top(ranks, count);
  return sum_over(ranks, [&](u64 rank) { return rank >= last ? scales.weight(logit_of(rank)) : 0; });
}

template <class Ranks>
DT_DEVICE Crossing crossing_weight(Ranks ranks, u64 point, const Scales& scales) {
  const auto weight = [&](u64 rank) { return scales.weight(logit_of(rank)); };
  return crossing_key(ranks, weight, point);
}

DT_DEVICE auto ranks_in(int bin, const Row& row, const Binning& binning) {
  const auto wanted = [&binning, depth = static_cast<float>(bin)](float logit) {
    return binning.is_in(depth, logit);
  };
  const auto by_tiles = [&](auto visit) {
    const float* from = row.logits();
    for_tiles(row, warp_index(), warp_size,
              [&](const Vector& logits, int tile) { visit_tile(from, logits, tile, wanted, visit); });
  };
  // Slower, but leaves the search the registers that it needs.
  const auto one_by_one = [&row, wanted](auto visit) {
    for (int token = thread_index(); token < row.tokens; token += block_threads) {
      const float logit = row.logits()[token];
      if (wanted(logit) && logit != banned) visit(rank_of(logit, token));
    }
  };
  return pooled(by_tiles, one_by_one);
}

/// Cumulative weights in rank order, computed from a shortlist of the likeliest tokens.
template <class Ranks>
struct ShortlistRanking {
  const Scales& scales;
  Ranks ranks;

  [[nodiscard]] DT_DEVICE u64 weight_of_top(int count) const {
    return weight_of_highest(ranks, count, scales);
  }

  [[nodiscard]] DT_DEVICE u64 weight_over_min_p() const {
    return sum_over(ranks, [&](u64 rank) { return scales.weight_over_min_p(logit_of(rank)); });
  }

  [[nodiscard]] DT_DEVICE Crossing at_weight(u64 point) const {
    return crossing_weight(ranks, point, scales);
  }
};

/// The same from the histogram, and a pass over the row for the tokens of one bin.
class BinnedRanking {
 public:
  DT_DEVICE BinnedRanking(const Row& row, const Scales& scales)
      : row_(row), scales_(scales), binning_(row, scales.largest()) {}

  [[nodiscard]] DT_DEVICE u64 weight_of_top(int count) const {
    if (count == 0) return over_block<Sum>(own_weight());
    const Crossing bin = crossing_thread(row_.histogram->counts[thread_index()], count - 1);
    const u64 above = over_block<Sum>(thread_index() < static_cast<int>(bin.key) ? own_weight() : 0);
    return above + weight_of_highest(ranks_in(bin.key, row_, binning_), count - bin.before, scales_);
  }

  [[nodiscard]] DT_DEVICE u64 weight_over_min_p() const { return row_.histogram->weight_over_min_p; }

  [[nodiscard]] DT_DEVICE Crossing at_weight(u64 point) const {
    const Crossing bin = crossing_thread(own_weight(), point);
    const Crossing token = crossing_weight(ranks_in(bin.key, row_, binning_), point - bin.before, scales_);
    return {token.key, bin.before + token.before, bin.before + token.through};
  }

 private:
  [[nodiscard]] DT_DEVICE u64 own_weight() const { return row_.histogram->weights[thread_index()]; }

  const Row& row_;
  const Scales& scales_;
  Binning binning_;
};

/// A row's random number. It is drawn at the start, except on Pascal, which has no registers to hold it.
class Uniform {
 public:
  explicit DT_DEVICE Uniform(const Row& row) : row_(row) {}
  [[nodiscard]] DT_DEVICE double value() const { return DT_SM < 70 ? draw() : drawn_; }

 private:
  [[nodiscard]] DT_DEVICE double draw() const { return uniform_draw(row_.seed, row_.position); }

  const Row& row_;
  double drawn_ = draw();
};

DT_DEVICE u64 point_below(u64 total, Uniform uniform) {
  return Min{}(static_cast<u64>(uniform.value() * static_cast<double>(total)), total - 1);
}

/// A sum has reached this fraction of the total once it exceeds the result.
DT_DEVICE u64 just_short_of(float fraction, u64 total) {
  const double wanted = fraction * static_cast<double>(total);
  const auto whole = static_cast<u64>(wanted);
  return static_cast<double>(whole) < wanted ? whole : whole - 1;
}

template <class Ranking>
DT_DEVICE int draw_by_rank(const Ranking& ranking, const Row& row, Uniform uniform) {
  u64 total = ranking.weight_of_top(row.top_k);
  const bool has_nucleus = row.top_p < 1;
  if (has_nucleus) total = ranking.at_weight(just_short_of(row.top_p, total)).through;
  if (row.min_p > 0) total = Min{}(total, ranking.weight_over_min_p());

  // To match the host sampler, which walks a top-p nucleus from its least likely token up.
  const u64 point = point_below(total, uniform);
  return token_of(ranking.at_weight(has_nucleus ? total - 1 - point : point).key);
}

DT_DEVICE int draw_by_id(const Row& row, const Scales& scales, Uniform uniform) {
  // Complemented, the lowest number is the highest key.
  const auto tiles = listed(row.tile_count(), [](int tile) { return ~static_cast<u64>(tile); });
  const auto tile_weight = [&](u64 key) { return row.tiles[~key].weight; };
  const u64 point = point_below(sum_over(tiles, tile_weight), uniform);
  const Crossing tile = crossing_key(tiles, tile_weight, point);

  const int first = static_cast<int>(~tile.key) * tile_logits;
  const int own = first + thread_index();
  const bool in_tile = thread_index() < tile_logits && own < row.tokens;
  const u64 weight = in_tile ? scales.weight_over_min_p(row.logits()[own]) : 0;
  return first + static_cast<int>(crossing_thread(weight, point - tile.before).key);
}

DT_DEVICE int choose(const Row& row, Uniform uniform) {
  if (row.method == Method::greedy) return token_of(best_rank(row));
  const Scales scales(row);
  if (row.method == Method::by_id) return draw_by_id(row, scales, uniform);
  if (row.method == Method::histogram) return draw_by_rank(BinnedRanking(row, scales), row, uniform);
  const auto ranks = shortlist(row.top_k, row, row.logits(), &TileSummary::best);
  return draw_by_rank(ShortlistRanking<decltype(ranks)>{scales, ranks}, row, uniform);
}

}  // namespace sampling

template <SampleToken config>
DT_DEVICE void run(const SampleToken::Params& params) {
  const sampling::Row& row = params.rows[block_x()];  // A copy would not fit in the registers.
  const sampling::Uniform uniform(row);
  wait_for_previous_kernel();
  release_next_kernel();

  const int token = sampling::choose(row, uniform);
  if (thread_index() == 0) row.results[0] = {token, 0};
}

}  // namespace deltatune::kernels
