// Merges the key splits of one row into its gated output. Each warp takes a share of the splits, and warp 0
// then merges the warps' results.
// Grid: rows, KV heads, sequences.
#pragma once

#include "kernels/attention/key_batch.cuh"

namespace deltatune::kernels {

template <MergeSplits config>
DT_DEVICE void run(const MergeSplits::Params& params) {
  constexpr int batch = 4;
  const AttentionMixer& mixer = params.mixer;
  const Rows<config.heads> rows{mixer, block_y()};
  const int row = block_x();
  const int warp = warp_index();
  const int channel = lane_index() * vector_size;
  wait_for_previous_kernel();
  release_next_kernel();
  if (row >= rows.count) return;

  const Packed gate = rows.gate(row);
  PartialRow merged;
  for (int first = warp * batch; first < params.splits; first += config.warps * batch) {
    PartialRow parts[batch];
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      const i64 index = rows.partial(first + i, row);
      if (first + i < params.splits)
        parts[i] = {load(mixer.partial_sums + index * attention_dim + channel), mixer.partial_totals[index]};
    }
    DT_UNROLL
    for (const PartialRow& part : parts) merged.absorb(part.sums, part.totals);
  }

  auto* sums = shared_at<float>(config.shared().sums) + channel;
  auto* totals = shared_at<SoftmaxState>(config.shared().totals);
  store(sums + warp * attention_dim, merged.sums);
  if (lane_index() == 0) totals[warp] = merged.totals;
  sync_block();
  if (warp > 0) return;
  DT_UNROLL
  for (int other = 1; other < config.warps; ++other)
    merged.absorb(load(sums + other * attention_dim), totals[other]);
  rows.write(row, merged.sums * fast_reciprocal(merged.totals.sum), gate);
}

}  // namespace deltatune::kernels
