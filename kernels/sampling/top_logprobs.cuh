// The logprobs of the sampled token and of the likeliest ones, from the unadjusted logits. A block takes a
// row.
#pragma once

#include "kernels/sampling/tokens.cuh"

namespace deltatune::kernels {
namespace sampling {

struct LogSoftmax {
  float largest;
  float log_sum;

  DT_DEVICE float operator()(float logit) const { return logit - largest - log_sum; }
};

DT_DEVICE LogSoftmax log_softmax_of(const TileSummary* tiles, int count) {
  float largest = banned;
  for (int i = thread_index(); i < count; i += block_threads)
    largest = Max{}(largest, tiles[i].model_largest);
  largest = over_block<Max>(largest);
  float sum = 0;
  for (int i = thread_index(); i < count; i += block_threads)
    sum += tiles[i].model_sum * exponential(tiles[i].model_largest - largest);
  return {largest, log_one_plus(over_block<Sum>(sum) - 1)};
}

}  // namespace sampling

template <TopLogprobs config>
DT_DEVICE void run(const TopLogprobs::Params& params) {
  using namespace sampling;
  const Row row = params.rows[block_x()];
  wait_for_previous_kernel();
  release_next_kernel();
  if (row.reported == 0) return;

  const LogSoftmax log_softmax = log_softmax_of(row.tiles, ceil_div(config.vocabulary, tile_logits));
  Result& sampled = row.results[0];
  if (thread_index() == 0) sampled.log_probability = log_softmax(row.model_logits[sampled.token]);

  const u64 last =
      last_of_top(shortlist(row.reported, row, row.model_logits, &TileSummary::model_best), row.reported);
  const auto likeliest = pooled(ranks_from(last, row, row.model_logits, &TileSummary::model_best));
  likeliest([&](u64 rank) {
    int place = 0;
    for (int i = 0; i < row.reported; ++i) place += workspace().pool[i] > rank ? 1 : 0;
    row.results[1 + place] = {token_of(rank), log_softmax(logit_of(rank))};
  });
}

}  // namespace deltatune::kernels
