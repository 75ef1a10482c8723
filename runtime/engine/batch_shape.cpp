#include "runtime/engine/batch_shape.hpp"

#include <algorithm>

#include "runtime/support/rounding.hpp"

namespace deltatune {
namespace {

int latest_position(std::span<const kernels::SequenceInfo> infos) {
  return std::ranges::max(infos, {}, &kernels::SequenceInfo::position).position;
}

Group group_of(std::span<const kernels::SequenceInfo> infos) {
  const int longest = infos.front().tokens;
  const int count = static_cast<int>(infos.size());
  const int tokens =
      count == 1 || longest == 1 ? padded_rows(longest) : std::max(few_tokens, power_of_two_from(longest));
  return {tokens, longest == 1 ? padded_rows(count) : count, typical_context(tokens, latest_position(infos))};
}

RoundHeader take_round_header(const BatchShape& batch_shape, Scratch& space) {
  if (!batch_shape.outputs.is_round) return {};
  const std::size_t sequences = batch_shape.draft_group().sequences;
  return {space.take<kernels::DeltaLog>(sequences),
          space.take<kernels::SequenceInfo>(batch_shape.outputs.mtp_drafts * sequences),
          space.take<kernels::ArgmaxResult>(batch_shape.outputs.mtp_drafts * sequences),
          space.take<Token>(sequences)};
}

/// The block's position p takes the token at p + 1, so a sequence's first token has none.
kernels::SequenceInfo in_mtp_block(kernels::SequenceInfo info) {
  if (info.tokens == 0) return info;
  if (info.position > 0) {
    --info.position;
  } else if (--info.tokens > 0) {
    ++info.first_row;
  }
  return info;
}

}  // namespace

int footprint_of(int tokens) {
  if (tokens == 1 || tokens > longest_in_a_group) return tokens;
  return std::max(kernels::largest_chunk, power_of_two_from(tokens));
}

int drafts_in_a_round(int sequences, int slice) {
  if (sequences * footprint_of(kernels::most_round_tokens) > slice) return 0;
  return std::clamp(most_round_rows / sequences - 1, 0, most_drafts);
}

BatchShape BatchShape::of(std::span<const kernels::SequenceInfo> infos, const PassOutputs& outputs) {
  int rows = 0;
  int last_position = 0;
  for (const kernels::SequenceInfo& info : infos) {
    rows += info.tokens;
    last_position = std::max(last_position, info.position + info.tokens - 1);
  }
  BatchShape batch_shape{
      .rows = padded_rows(rows),
      .last = {1, padded_rows(static_cast<int>(infos.size())), typical_context(1, last_position)},
      .outputs = outputs};
  if (outputs.is_round) {
    constexpr int tokens = kernels::most_round_tokens;
    batch_shape.groups = {{tokens, static_cast<int>(infos.size()), typical_context(tokens, last_position)}};
    batch_shape.last.sequences = batch_shape.rows;
    return batch_shape;
  }
  while (!infos.empty()) {
    const int footprint = footprint_of(infos.front().tokens);
    const auto alike = std::ranges::count_if(
        infos, [&](const auto& info) { return footprint_of(info.tokens) == footprint; });
    const std::size_t count = footprint > longest_in_a_group ? 1 : alike;
    batch_shape.groups.push_back(group_of(infos.first(count)));
    infos = infos.subspan(count);
  }
  return batch_shape;
}

int BatchShape::info_count() const {
  int count = 0;
  for (const Group& group : groups) count += group.sequences;
  return std::max(count, last.sequences);
}

PassHeader::PassHeader(const BatchShape& batch_shape, Scratch space)
    : argmax_results(space.take<kernels::ArgmaxResult>(batch_shape.last.sequences)),
      infos(space.take<kernels::SequenceInfo>(batch_shape.info_count())),
      last_infos(batch_shape.is_one_step_each()
                     ? infos
                     : space.take<kernels::SequenceInfo>(batch_shape.last.sequences)),
      mtp_infos(
          space.take<kernels::SequenceInfo>(batch_shape.outputs.mtp_cache ? batch_shape.info_count() : 0)),
      round(take_round_header(batch_shape, space)),
      ids(space.take<Token>(batch_shape.rows + 1)),
      page_tables(space.take<kernels::Half*>(0, sizeof(void*))) {}

std::size_t PassHeader::bytes_for(const BatchShape& batch_shape) {
  std::size_t bytes = 0;
  static_cast<void>(PassHeader(batch_shape, Scratch::unbacked(bytes)));
  return bytes;
}

kernels::SequenceInfo padding_like(kernels::SequenceInfo info) {
  info.tokens = 0;
  info.first_row = 1;
  info.read_only = true;
  return info;
}

HostHeader::HostHeader(const BatchShape& batch_shape, std::span<const kernels::SequenceInfo> infos,
                       std::span<kernels::Half* const> page_tables)
    : bytes_(PassHeader::bytes_for(batch_shape) + page_tables.size_bytes()),
      storage_(bytes_ / sizeof(kernels::SequenceInfo) + 1),
      header_(batch_shape, {reinterpret_cast<std::byte*>(storage_.data()), bytes_}) {
  std::ranges::copy(page_tables, header_.page_tables);
  const std::span all(header_.infos, batch_shape.info_count());
  std::fill(std::ranges::copy(infos, all.begin()).out, all.end(), padding_like(infos.front()));
  if (batch_shape.outputs.mtp_cache) std::ranges::transform(all, header_.mtp_infos, in_mtp_block);
  if (batch_shape.outputs.is_round) return;
  for (int i = 0; header_.last_infos != header_.infos && i < batch_shape.last.sequences; ++i) {
    kernels::SequenceInfo& last = header_.last_infos[i] = header_.infos[i];
    if (last.tokens == 0) continue;
    last.position += last.tokens - 1;
    last.tokens = 1;
    last.first_row = i;
  }
}

PassHeader HostHeader::upload(const BatchShape& batch_shape, Device& device, std::byte* to) const {
  device.upload(to, storage_.data(), bytes_);
  std::size_t used = 0;
  return {batch_shape, {to, used}};
}

}  // namespace deltatune
