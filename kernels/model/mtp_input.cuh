// The MTP block's input: a token's embedding and the hidden state before it, each normalised, side by side.
// Grid: tokens, sequences.
#pragma once

#include "kernels/gemm/rms_norm.cuh"
#include "kernels/model/launch.hpp"

namespace deltatune::kernels {

/// `row(column)` gives a vector. Each warp computes the scale for itself, as in Argmax.
template <MtpInput config, class Row>
DT_DEVICE void store_normalised(Half* out, const Norm& norm, Row row) {
  const float scale = inverse_rms_of<config.width>(row, norm.epsilon);
  for_each_vector<1, config.width, config.threads()>(
      [&](int, int column) { store(out + column, row(column) * scale * load(norm.scale + column)); });
}

template <MtpInput config>
DT_DEVICE void run(const MtpInput::Params& params) {
  constexpr int width = config.width;
  const SequenceInfo& info = params.infos[block_y()];
  const int token = block_x();
  const i64 row = info.first_row + token;
  Residual* embedding = static_cast<Residual*>(params.residual) + row * width;
  Half* out = params.out + row * 2 * width;
  wait_for_previous_kernel();
  release_next_kernel();
  if (token >= info.tokens) return;

  store_normalised<config>(out, params.embedding_norm, [&](int column) { return load(embedding + column); });
  if (token == 0) {
    const float* hidden = params.carried[block_y()].hidden;
    store_normalised<config>(out + width, params.hidden_norm,
                             [&](int column) { return load(hidden + column); });
  } else {
    const Residual* before = static_cast<const Residual*>(params.model_residual) + (row - 1) * width;
    const float scale = inverse_rms_of_row<width>(before, params.final_norm.epsilon);
    store_normalised<config>(out + width, params.hidden_norm, [&](int column) {
      return load(before + column) * scale * load(params.final_norm.scale + column);
    });
  }
  sync_block();
  for_each_vector<1, width, config.threads()>([&](int, int column) { store(embedding + column, Vector{}); });
}

}  // namespace deltatune::kernels
