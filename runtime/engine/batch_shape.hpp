// How sequences share a pass. Their rows lie end to end, so a projection sees one matrix. Mixers are launched
// once for each group of sequences of about the same length.
#pragma once

#include <compare>
#include <optional>
#include <span>
#include <vector>

#include "kernels/deltanet/mixer.hpp"
#include "kernels/model/launch.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/device/device.hpp"
#include "runtime/ops/problem.hpp"
#include "runtime/ops/scratch.hpp"

namespace deltatune {

/// Longer prompts fill the card by themselves, and are each a group.
constexpr int longest_in_a_group = 2048;

/// A round has logits for every row, so it takes no more than so many.
constexpr int most_round_rows = most_sequences;

struct Group {
  int tokens = 0;  ///< The most tokens of each sequence.
  int sequences = 1;
  int context = 0;  ///< The typical_context of the longest.

  [[nodiscard]] Key key(Operation mixer) const {
    return {mixer, tokens, mixer == Operation::attention ? context : 0, {}, sequences};
  }

  auto operator<=>(const Group&) const = default;
};

/// What a pass outputs, besides updating the sequences' states.
struct PassOutputs {
  bool logits = false;  ///< With the hidden state and an ArgmaxResult, for each sequence.
  std::optional<Reading> reading;
  bool residual = false;   ///< The residual of every row, as if more layers followed.
  bool mtp_cache = false;  ///< The MTP block's keys and values.

  /// A round of speculative decoding: it has logits for every row, and logs DeltaNet's inputs.
  bool is_round = false;
  int mtp_drafts = 0;  ///< How many of a round's rows the MTP block drafts first.

  [[nodiscard]] bool needs_every_row() const {
    return residual || mtp_cache || is_round || (reading && reading != Reading::last_hidden);
  }

  auto operator<=>(const PassOutputs&) const = default;
};

/// All that a pass's launches depend on. Passes of the same batch shape share a CUDA graph.
struct BatchShape {
  int rows = 0;
  std::vector<Group> groups;  ///< Longest first.
  Group last;  ///< Each sequence's last token, as a decode step of its own. In a round, each row.
  PassOutputs outputs;

  /// `infos` must be sorted longest first, but for a round.
  static BatchShape of(std::span<const kernels::SequenceInfo> infos, const PassOutputs& outputs);

  [[nodiscard]] bool is_one_step_each() const { return groups.front().tokens == 1; }
  [[nodiscard]] int info_count() const;

  /// Of a round: one step of the MTP block.
  [[nodiscard]] Group draft_group() const { return {1, padded_rows(groups.front().sequences), last.context}; }

  auto operator<=>(const BatchShape&) const = default;
};

/// The rows of a slice that this many tokens of one sequence count for. A group needs scratch for its
/// longest.
int footprint_of(int tokens);

/// How many drafts each of so many sequences may have. A round is always one pass.
int drafts_in_a_round(int sequences, int slice);

/// The part of a header that only a round has.
struct RoundHeader {
  kernels::DeltaLog* logs;

  // For each depth, an array over `draft_group()`.
  kernels::SequenceInfo* draft_infos;
  kernels::ArgmaxResult* draft_results;

  Token* draft_ids;  ///< The next depth's input.
};

/// What the host uploads before a pass, in one copy.
struct PassHeader {
  PassHeader(const BatchShape& batch_shape, Scratch space);

  /// The size without the page tables.
  static std::size_t bytes_for(const BatchShape& batch_shape);

  kernels::ArgmaxResult* argmax_results;
  kernels::SequenceInfo* infos;
  kernels::SequenceInfo* last_infos;  ///< The same as `infos` if those are one token each.
  kernels::SequenceInfo* mtp_infos;   ///< As `infos`, but at the MTP block's positions.
  RoundHeader round;
  Token* ids;                   ///< One more than the rows, as each row is scored against the next row's id.
  kernels::Half** page_tables;  ///< Of any length, and so last.
};

/// A SequenceInfo that pads a launch. It has no tokens, and borrows a real one's valid addresses.
kernels::SequenceInfo padding_like(kernels::SequenceInfo info);

/// The host's copy of a header. Its ids, and all that only a round has, are the caller's to fill in.
class HostHeader {
 public:
  HostHeader(const BatchShape& batch_shape, std::span<const kernels::SequenceInfo> infos,
             std::span<kernels::Half* const> page_tables = {});
  HostHeader(const HostHeader&) = delete;
  HostHeader& operator=(const HostHeader&) = delete;

  [[nodiscard]] const PassHeader& get() const { return header_; }

  /// Returns the device's copy.
  PassHeader upload(const BatchShape& batch_shape, Device& device, std::byte* to) const;

 private:
  std::size_t bytes_;
  std::vector<kernels::SequenceInfo> storage_;  ///< For its alignment.
  PassHeader header_;
};

}  // namespace deltatune
