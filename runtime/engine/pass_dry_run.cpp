#include "runtime/engine/pass_dry_run.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "runtime/engine/pass.hpp"
#include "runtime/sampling/device_sampler.hpp"
#include "runtime/support/rounding.hpp"

namespace deltatune {
namespace {

/// Every kind of group that fills exactly this many rows, in one pass. No real pass is that full.
std::vector<Group> groups_filling(int rows, int position) {
  std::vector<Group> groups;
  for (int tokens = std::min(rows, longest_in_a_group); tokens >= few_tokens; tokens /= 2) {
    const int sequences = rows / footprint_of(tokens);
    if (sequences > 1) groups.push_back({tokens, sequences, typical_context(tokens, position)});
  }
  return groups;
}

/// The largest round that a slice of this many rows holds, if a smaller one does not launch the same kernels.
std::optional<BatchShape> round_filling(int slice, int position, bool has_block) {
  constexpr int tokens = kernels::most_round_tokens;
  const int sequences = slice / footprint_of(tokens);
  const int drafts = sequences > 0 ? drafts_in_a_round(sequences, slice) : 0;
  if (drafts == 0 || (sequences != power_of_two_from(sequences) && sequences != padded_rows(sequences)))
    return std::nullopt;
  const int rows = padded_rows(std::min(sequences * tokens, most_round_rows));
  return BatchShape{
      rows,
      {{tokens, sequences, typical_context(tokens, position)}},
      {1, rows, typical_context(1, position)},
      {.logits = true, .mtp_cache = has_block, .is_round = true, .mtp_drafts = has_block ? 1 : 0}};
}

std::vector<BatchShape> batch_shapes_with(int rows, int position, bool has_block) {
  const Group alone{rows, 1, typical_context(rows, position)};
  const Group one_step{1, 1, typical_context(1, position)};
  const Group steps{1, std::min(rows, most_sequences), one_step.context};
  const PassOutputs logits{true};
  std::vector<BatchShape> batch_shapes{{rows, {alone}, one_step, logits},
                                       {rows, {alone}, steps, logits},
                                       {rows, {alone}, steps, {true, Reading::scores}}};
  if (rows <= most_sequences) batch_shapes.push_back({rows, {steps}, steps, {true, Reading::last_hidden}});
  // A decode step alone may run the persistent kernel, which hides the mixers that it uses beside a prompt.
  if (rows == few_tokens) batch_shapes.push_back({rows, {alone, one_step}, steps, logits});
  if (std::has_single_bit(static_cast<unsigned>(rows))) {
    BatchShape& crowded =
        batch_shapes.emplace_back(BatchShape{rows, groups_filling(rows, position), steps, logits});
    crowded.groups.insert(crowded.groups.begin(), alone);
    crowded.groups.push_back(steps);
  }
  for (std::size_t i = 0, plain = batch_shapes.size(); has_block && i < plain; ++i)
    batch_shapes.emplace_back(batch_shapes[i]).outputs.mtp_cache = true;
  if (const auto round = round_filling(rows, position, has_block)) batch_shapes.push_back(*round);
  return batch_shapes;
}

}  // namespace

PassDryRun dry_run_passes(const Plan& plan, int longest) {
  PassDryRun dry_run;
  // Sampling uses the same scratch, between passes.
  dry_run.scratch_bytes = device_sampler::scratch_bytes(plan.shape().vocabulary);
  for (const KernelSpec& kernel : device_sampler::kernels_needed(plan.shape().vocabulary))
    dry_run.kernels.insert(kernel);

  // Layers with the same tasks launch the same kernels, except for the last layer, and for the first, which
  // never multiplies in FP8.
  std::vector<int> layers = typical_layers(plan.shape());
  if (plan.may_multiply_in_fp8()) layers.insert(layers.begin(), 0);
  const ModelWeights weights = stand_in_weights(with_layers(plan.shape(), layers)).weights;
  std::size_t ignored = 0;
  Scratch nowhere = Scratch::unbacked(ignored);
  const Dispatcher ops(dry_run, plan);
  const PassResources resources{weights, 0, nowhere.take<float>(1), dry_run.scratch()};
  std::vector<kernels::SequenceInfo> infos(1, {.tokens = 1});

  const int slice = std::min(longest, plan.slice_tokens());
  for (int rows = 1; rows <= slice; rows = padded_rows(rows + 1)) {
    std::set<BatchShape> batch_shapes;
    for (const int position : context_buckets) {
      for (const BatchShape& batch_shape : batch_shapes_with(rows, position, plan.shape().mtp.has_value()))
        batch_shapes.insert(batch_shape);
    }
    for (const BatchShape& batch_shape : batch_shapes) {
      infos.resize(std::max<std::size_t>(infos.size(), batch_shape.info_count()), infos.front());
      PassHeader header(batch_shape, nowhere);
      header.infos = header.last_infos = header.mtp_infos = header.round.draft_infos = infos.data();
      enqueue_pass(ops, resources, batch_shape, header, header);
      dry_run.products.clear();
    }
    dry_run.scratch_by_slice[rows] = dry_run.scratch_bytes;
  }
  return dry_run;
}

}  // namespace deltatune
