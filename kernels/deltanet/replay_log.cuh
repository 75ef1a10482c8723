// Advances the recurrent and convolution states over the tokens that a round has kept, from their log. The
// arithmetic and the division of work are DeltaStep's, so a state cannot drift from that of plain decoding.
// Grid: key heads, DeltaNet layers, sequences.
#pragma once

#include "kernels/deltanet/step.cuh"

namespace deltatune::kernels {

template <ReplayLog config>
DT_DEVICE void run(const ReplayLog::Params& params) {
  constexpr DeltaStep step = config.step();
  constexpr DeltaHeads heads = config.heads;
  constexpr int group = heads.group();
  constexpr int rows_of_warp = delta_dim / step.warps;
  constexpr int rows = rows_of_warp / rows_side_by_side;
  auto* qkv = shared_at<float>(step.shared().qkv);
  auto* gates = shared_at<Gates>(step.shared().gates);
  const DeltaLog log = params.logs[block_z()];
  const int layer = params.first_layer + block_y();
  const DeltaMixer mixer{.infos = params.infos,
                         .layer = layer,
                         .weights = params.weights[block_y()],
                         .projected = log.rows + i64{layer} * most_round_tokens * heads.projected_width()};
  const DeltaSequence<heads> sequence{.mixer = mixer, .tokens = log.kept, .first_row = 0, .read_only = false};
  const int first_head = block_x() * group;
  const int first_row = warp_index() * rows_of_warp + lane_index() / KeyShare::lanes;
  const auto row_of = [&](int row) { return first_row + row * rows_side_by_side; };
  wait_for_previous_kernel();
  release_next_kernel();
  if (log.kept == 0) return;

  for (int i = thread_index(); i < log.kept * group; i += step.threads())
    gates[i] = gates_of(mixer.weights, heads, sequence.projected(i / group), first_head + i % group);
  convolve_tokens<step>(sequence, sequence.conv_state(), first_head, qkv);
  sync_block();

  for (int member = 0; member < group; ++member) {
    float* const stored = sequence.state(first_head + member);
    KeyShare state[rows];
    DT_UNROLL
    for (int row = 0; row < rows; ++row) state[row] = KeyShare::of(stored + row_of(row) * delta_dim);
    for (int token = 0; token < log.kept; ++token) {
      const float* in = qkv + token * step.qkv_width();
      update_rows(state, in, gates[token * group + member],
                  [&](int row) { return in[(2 + member) * delta_dim + row_of(row)]; });
    }
    DT_UNROLL
    for (int row = 0; row < rows; ++row) state[row].write(stored + row_of(row) * delta_dim);
  }
}

}  // namespace deltatune::kernels
