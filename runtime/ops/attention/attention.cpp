#include "runtime/ops/attention/attention.hpp"

#include <fmt/core.h>

namespace deltatune {
namespace {

constexpr std::array split_counts{1, 2, 4, 8, 16, 32, 64, 128};
constexpr std::size_t most_partial_rows = 1 << 18;  // 256 MiB

int row_blocks(const Problem& problem, int rows_per_block) {
  const kernels::AttentionHeads heads = attention_heads(problem);
  return heads.kv * ceil_div(problem.key.tokens * heads.group(), rows_per_block);
}

std::size_t all_query_rows(const Problem& problem) {
  return std::size_t{1} * problem.key.sequences * problem.shape.kv_heads * query_rows(problem);
}

/// How many blocks to launch. Sequences differ in length, and several waves even that out.
int wanted_blocks(const Problem& problem, int resident) {
  const bool in_waves = problem.key.sequences > 1 && typical_context(1, problem.key.context) == long_context;
  return in_waves ? 8 * resident : resident;
}

bool partials_fit(const Problem& problem, int splits) {
  return splits == 1 || splits * all_query_rows(problem) <= most_partial_rows;
}

}  // namespace

int query_rows(const Problem& problem) {
  constexpr int rows_of_a_warp = 16;
  return round_up(problem.key.tokens * attention_heads(problem).group(),
                  problem.key.sequences == 1 ? kernels::largest_query_block : rows_of_a_warp);
}

void apply_rope(Queue& queue, const Problem& problem, const kernels::AttentionMixer& mixer) {
  const kernels::QkNormRope kernel{attention_heads(problem), problem.shape.rotary_dim};
  const int blocks = ceil_div(problem.key.tokens * kernel.heads.kv, kernels::QkNormRope::warps);
  queue.launch(kernel, {blocks, 1, problem.key.sequences}, mixer);
}

kernels::AttentionMixer prepare_queries(Call& call) {
  kernels::AttentionMixer mixer = std::get<AttentionOperands>(call.operands).mixer;
  mixer.query_rows = query_rows(call.problem);
  if (mixer.queries != nullptr) return mixer;
  mixer.queries =
      call.take<Half>(all_query_rows(call.problem) + kernels::largest_query_block, kernels::attention_dim);
  apply_rope(call.queue, call.problem, mixer);
  return mixer;
}

void take_partials(Call& call, kernels::AttentionMixer& mixer, int splits) {
  const std::size_t rows = splits * all_query_rows(call.problem);
  mixer.partial_sums = call.take<float>(rows, kernels::attention_dim);
  mixer.partial_totals = call.take<kernels::SoftmaxState>(rows, 1);
}

void merge_partials(Call& call, const kernels::AttentionMixer& mixer, int splits) {
  const kernels::MergeSplits kernel{attention_heads(call.problem), splits <= 8 ? 1 : 16};
  call.queue.launch(kernel, {call.rows() * kernel.heads.group(), kernel.heads.kv, call.sequences()},
                    {mixer, splits});
}

std::optional<std::string> SplitAttention::conflict(const Problem& problem, const Knobs& knobs) const {
  const int splits = value_of(knobs, "key_splits");
  if (partials_fit(problem, splits)) return std::nullopt;
  return fmt::format("{} key splits of {} tokens need too much scratch", splits, problem.key.tokens);
}

bool SplitAttention::promising(const Problem& problem, const Knobs& knobs) const {
  const int splits = value_of(knobs, "key_splits");
  const int blocks = splits * problem.key.sequences * row_blocks(problem, rows_per_block(knobs));
  const int room = wanted_blocks(problem, blocks_per_processor() * problem.target.multiprocessors);
  const int keys_per_split = (problem.key.context + problem.key.tokens) / splits;
  const int least_keys = 128 / blocks_per_processor();
  if (splits > 1 && (blocks > 2 * room || keys_per_split < least_keys)) return false;
  return 4 * blocks > room || keys_per_split < 8 * least_keys;
}

bool SplitAttention::carries_over(const Problem& problem, const Choice& choice, int /*measured*/) const {
  return problem.key.sequences == 1 || promising(problem, choice.knobs);
}

Knob SplitAttention::key_splits(const Problem& problem, int rows_per_block, int least_keys,
                                int blocks_per_processor) {
  // Use the generation's typical card and not this one, so that a prebuilt bundle has the kernels.
  const int room =
      wanted_blocks(problem, blocks_per_processor * target_for(problem.target.sm).multiprocessors);
  int preferred = 1;
  for (const int splits : split_counts) {
    if (splits * problem.key.sequences * row_blocks(problem, rows_per_block) <= room &&
        splits * least_keys <= problem.key.context && partials_fit(problem, splits)) {
      preferred = splits;
    }
  }
  return {"key_splits", {split_counts.begin(), split_counts.end()}, preferred};
}

void SplitAttention::launch(Call call) const {
  const int splits = call.knob("key_splits");
  kernels::AttentionMixer mixer = prepare_queries(call);
  if (splits > 1) take_partials(call, mixer, splits);
  attend(call, {row_blocks(call.problem, rows_per_block(call.choice.knobs)), splits, call.sequences()},
         mixer);
  if (splits > 1) merge_partials(call, mixer, splits);
}

}  // namespace deltatune
