// The host's side of a round of speculative decoding, and the launches that keep its log.
#pragma once

#include "runtime/engine/mixers.hpp"

namespace deltatune {

/// What a Round's log takes on a card.
std::size_t log_bytes_per_row(const ModelShape& shape);

kernels::DeltaLog log_of(const Round& round);

/// The sequences' rows: each one's id and its drafts. They leave the recurrent state alone.
std::vector<kernels::SequenceInfo> round_infos(std::span<const BatchEntry> batch);

/// Fills in what HostHeader leaves to its caller.
void fill_round_header(const PassHeader& header, const BatchShape& batch_shape,
                       std::span<const BatchEntry> batch);

/// Copies `tokens.log` to the sequences' own.
void enqueue_save_log(const Dispatcher& ops, const TokenRows& tokens, const kernels::DeltaLog* logs);

/// Advances the sequences' recurrent states over the rows that their logs say were kept.
void enqueue_replay(const Dispatcher& ops, const ModelWeights& weights, const kernels::SequenceInfo* infos,
                    const kernels::DeltaLog* logs, int sequences);

}  // namespace deltatune
