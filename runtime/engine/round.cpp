#include "runtime/engine/round.hpp"

#include <algorithm>

#include "kernels/deltanet/launch.hpp"
#include "runtime/engine/page_tables.hpp"

namespace deltatune {
namespace {

static_assert(Round::most_rows == kernels::most_round_tokens);

/// One token of the sequence as a decode step of its own, with `outputs` for its results.
kernels::SequenceInfo one_row_of(kernels::SequenceInfo info, int position, int row, const Outputs& outputs) {
  info.tokens = 1;
  info.position = position;
  info.first_row = row;
  info.hidden = outputs.hidden;
  info.logits = outputs.logits;
  return info;
}

}  // namespace

std::size_t log_bytes_per_row(const ModelShape& shape) {
  return sizeof(Half) * shape.count(LayerKind::deltanet) * delta_heads(shape).projected_width();
}

kernels::DeltaLog log_of(const Round& round) { return {reinterpret_cast<Half*>(round.log()), round.kept}; }

std::vector<kernels::SequenceInfo> round_infos(std::span<const BatchEntry> batch) {
  std::vector<kernels::SequenceInfo> infos;
  int row = 0;
  for (const BatchEntry& entry : batch) {
    const SequenceState& sequence = *entry.sequence;
    kernels::SequenceInfo& info = infos.emplace_back(
        make_sequence_info(sequence.pool().layout(), sequence.state(), sequence.page_table(),
                           sequence.length(), 1 + entry.draft.count));
    info.first_row = std::exchange(row, row + info.tokens);
    info.read_only = true;
  }
  return infos;
}

void fill_round_header(const PassHeader& header, const BatchShape& batch_shape,
                       std::span<const BatchEntry> batch) {
  const int mtp_drafts = batch_shape.outputs.mtp_drafts, per_depth = batch_shape.draft_group().sequences;
  std::fill_n(header.last_infos, batch_shape.rows, padding_like(header.infos[0]));
  std::fill_n(header.round.draft_infos, mtp_drafts * per_depth, padding_like(header.infos[0]));
  for (int i = 0; i < std::ssize(batch); ++i) {
    const kernels::SequenceInfo& info = header.infos[i];
    const Round& round = batch[i].sequence->round();
    const Draft& draft = batch[i].draft;
    header.round.logs[i] = log_of(round);
    header.round.draft_ids[i] = header.ids[info.first_row] = batch[i].ids.front();
    std::ranges::copy(draft.tokens, header.ids + info.first_row + 1);
    for (int token = 0; token < info.tokens; ++token) {
      const int row = info.first_row + token;
      header.last_infos[row] = one_row_of(info, info.position + token, row, round.outputs(token));
    }
    for (int step = 0; step < std::min(mtp_drafts, draft.count); ++step) {
      header.round.draft_infos[step * per_depth + i] =
          one_row_of(info, info.position - 1 + step, i, round.draft_outputs());
    }
  }
}

void enqueue_save_log(const Dispatcher& ops, const TokenRows& tokens, const kernels::DeltaLog* logs) {
  const int layers = ops.shape().count(LayerKind::deltanet);
  if (layers == 0) return;
  ops.queue().launch(kernels::SaveLog{delta_heads(ops.shape())},
                     {kernels::most_round_tokens, layers, tokens.groups.front().sequences},
                     {tokens.infos, logs, tokens.log, tokens.rows});
}

void enqueue_replay(const Dispatcher& ops, const ModelWeights& weights, const kernels::SequenceInfo* infos,
                    const kernels::DeltaLog* logs, int sequences) {
  std::vector<kernels::DeltaWeights> layers;
  for (const LayerWeights& layer : weights.layers) {
    if (layer.kind == LayerKind::deltanet) layers.push_back(layer.deltanet);
  }
  const kernels::ReplayLog kernel{delta_heads(ops.shape())};
  for (int first = 0; first < std::ssize(layers); first += kernels::ReplayLog::most_layers) {
    const int count = std::min(kernels::ReplayLog::most_layers, static_cast<int>(layers.size()) - first);
    kernels::ReplayLog::Params params{infos, logs, first};
    std::copy_n(&layers[first], count, params.weights);
    ops.queue().launch(kernel, {kernel.heads.keys, count, sequences}, params);
  }
}

}  // namespace deltatune
