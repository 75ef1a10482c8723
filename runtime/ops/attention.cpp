#include "runtime/ops/attention.hpp"

#include <fmt/core.h>

namespace deltatune {
namespace {

constexpr std::array split_counts{1, 2, 4, 8, 16, 32, 64, 128};
constexpr std::int64_t most_partial_rows = 1 << 18;  // 256 MiB

int row_blocks(const Problem& problem, int rows_per_block) {
  const kernels::AttentionHeads heads = attention_heads(problem.shape);
  return heads.kv * ceil_div(problem.key.tokens * heads.group(), rows_per_block);
}

bool partials_fit(const Problem& problem, int splits) {
  const std::int64_t rows =
      std::int64_t{problem.shape.kv_heads} * query_rows(problem.shape, problem.key.tokens);
  return splits == 1 || splits * rows <= most_partial_rows;
}

}  // namespace

int query_rows(const ModelShape& shape, int tokens) {
  return round_up(tokens * attention_heads(shape).group(), kernels::largest_query_block);
}

void rotate(Queue& queue, const ModelShape& shape, int rows, const kernels::AttentionMixer& mixer) {
  queue.launch(kernels::Rotate{attention_heads(shape), shape.rotary_dim},
               {ceil_div(rows * shape.kv_heads, kernels::Rotate::warps)}, mixer);
}

kernels::AttentionMixer prepare_queries(Call& call) {
  const ModelShape& shape = call.problem.shape;
  kernels::AttentionMixer mixer = std::get<AttentionOperands>(call.operands).mixer;
  mixer.query_rows = query_rows(shape, call.rows());
  if (mixer.queries != nullptr) return mixer;
  mixer.queries = call.take<Half>(std::size_t{1} * shape.kv_heads * mixer.query_rows, kernels::attention_dim);
  rotate(call.queue, shape, call.rows(), mixer);
  return mixer;
}

void take_partials(Call& call, kernels::AttentionMixer& mixer, int splits) {
  const std::size_t rows = std::size_t{1} * splits * call.problem.shape.kv_heads * mixer.query_rows;
  mixer.partial_sums = call.take<float>(rows, kernels::attention_dim);
  mixer.partial_totals = call.take<kernels::RowTotals>(rows, 1);
}

void merge_partials(Call& call, const kernels::AttentionMixer& mixer, int splits) {
  const kernels::Merge kernel{attention_heads(call.problem.shape), splits <= 8 ? 1 : 16};
  call.queue.launch(kernel, {call.rows() * kernel.heads.group(), kernel.heads.kv}, {mixer, splits});
}

std::optional<std::string> SplitAttention::conflict(const Problem& problem, const Knobs& knobs) const {
  const int splits = value_of(knobs, "key_splits");
  if (partials_fit(problem, splits)) return std::nullopt;
  return fmt::format("{} key splits of {} tokens need too much scratch", splits, problem.key.tokens);
}

bool SplitAttention::promising(const Problem& problem, const Knobs& knobs) const {
  const int splits = value_of(knobs, "key_splits");
  const int blocks = splits * row_blocks(problem, rows_per_block(knobs));
  const int room = blocks_per_processor() * problem.target.multiprocessors;
  const int keys_per_split = (problem.key.context + problem.key.tokens) / splits;
  const int least_keys = 128 / blocks_per_processor();
  if (splits > 1 && (blocks > 2 * room || keys_per_split < least_keys)) return false;
  return 4 * blocks > room || keys_per_split < 8 * least_keys;
}

Knob SplitAttention::key_splits(const Problem& problem, int rows_per_block, int least_keys,
                                int blocks_per_processor) {
  // The generation's typical card decides, so that a bundle has the kernels.
  const int room = blocks_per_processor * target_for(problem.target.sm).multiprocessors;
  int preferred = 1;
  for (const int splits : split_counts) {
    if (splits * row_blocks(problem, rows_per_block) <= room && splits * least_keys <= problem.key.context &&
        partials_fit(problem, splits)) {
      preferred = splits;
    }
  }
  return {"key_splits", {split_counts.begin(), split_counts.end()}, preferred};
}

void SplitAttention::launch(Call call) const {
  const int splits = call.knob("key_splits");
  kernels::AttentionMixer mixer = prepare_queries(call);
  if (splits > 1) take_partials(call, mixer, splits);
  attend(call, {row_blocks(call.problem, rows_per_block(call.choice.knobs)), splits}, mixer);
  if (splits > 1) merge_partials(call, mixer, splits);
}

}  // namespace deltatune
