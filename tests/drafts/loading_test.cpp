// What is settled when a model loads: its kernels and scratch, and whether it takes the block.
#include <gtest/gtest.h>

#include "runtime/api/drafting.hpp"
#include "runtime/engine/memory_budget.hpp"
#include "runtime/engine/pass.hpp"
#include "runtime/engine/pass_dry_run.hpp"
#include "runtime/profile/lookup.hpp"
#include "runtime/support/rounding.hpp"

namespace deltatune {
namespace {

constexpr std::size_t gib = std::size_t{1} << 30;

Plan plan_with_block(const std::string& size, int sm) {
  const ModelShape shape = with_mtp_block(read_shape(size), size, "");
  const std::vector<TunedChoices> shipped = shipped_choices(target_for(sm), shape);
  return {shape, target_for(sm), shipped.empty() ? TunedChoices() : shipped.back()};
}

DryRun dry_run_round(const Plan& plan, const ModelWeights& weights, int sequences, int depth, int position) {
  const std::vector infos(sequences, kernels::SequenceInfo{.tokens = 1 + depth, .position = position});
  const BatchShape batch_shape =
      BatchShape::of(infos, {.logits = true, .mtp_cache = true, .is_round = true, .mtp_drafts = depth});
  const HostHeader header(batch_shape, infos);
  DryRun dry_run;
  enqueue_pass({dry_run, plan}, {weights, 0, nullptr, dry_run.scratch()}, batch_shape, header.get(),
               header.get());
  return dry_run;
}

TEST(LoadingForDrafts, ForeseesTheKernelsAndScratchOfEveryRound) {
  for (const auto& [size, sm] :
       {std::pair("27B:Q4_K_M", 90), std::pair("0.8B", 86), std::pair("4B:Q8_0", 61)}) {
    const Plan plan = plan_with_block(size, sm);
    const ModelWeights weights =
        stand_in_weights(with_layers(plan.shape(), typical_layers(plan.shape()))).weights;
    std::map<int, PassDryRun> loaded;
    for (const int sequences : {1, 2, 3, 7, 9, 17, 33, 50, 65, 100, 128}) {
      const int slice = power_of_two_from(shortest_slice * sequences);
      if (slice > plan.slice_tokens()) continue;
      if (!loaded.contains(slice)) loaded[slice] = dry_run_passes(plan, slice);
      for (const int depth : {1, drafts_in_a_round(sequences, slice)}) {
        for (const int position : {5, 100000}) {
          SCOPED_TRACE(fmt::format("{}: {} sequences, depth {}, at {}", size, sequences, depth, position));
          const DryRun round = dry_run_round(plan, weights, sequences, depth, position);
          EXPECT_TRUE(std::ranges::includes(loaded[slice].kernels, round.kernels));
          EXPECT_LE(round.scratch_bytes, loaded[slice].scratch_bytes);
        }
      }
    }
    EXPECT_TRUE(
        std::ranges::includes(dry_run_passes(plan).kernels, dry_run_passes(plan.with_mtp({})).kernels))
        << "a bundle for " << size << " serves with drafts and without";
  }
}

TEST(LoadingForDrafts, TakesTheBlockWhereItGainsAndFits) {
  const DraftOption automatic = DraftOption::parse("auto");
  const auto policy = [&](const Plan& plan, std::size_t free, std::vector<RoundCost> measured = {}) {
    return draft_policy(automatic, plan, std::move(measured), free);
  };
  const Plan large = plan_with_block("27B:Q4_K_M", 86);
  EXPECT_TRUE(policy(large, 23 * gib).uses(DrafterKind::mtp));
  EXPECT_FALSE(policy(large, 16 * gib).uses(DrafterKind::mtp));
  EXPECT_TRUE(policy(large, 16 * gib).uses(DrafterKind::lookup));
  EXPECT_FALSE(policy(large, 23 * gib, {{{1, DrafterKind::mtp, 1}, 2, 1}}).uses(DrafterKind::mtp));
  EXPECT_FALSE(policy(plan_with_block("0.8B", 90), 80 * gib).uses(DrafterKind::mtp));

  const Plan pascal = plan_with_block("9B:Q4_K_M", 61);
  EXPECT_TRUE(policy(pascal, 23 * gib).rounds_for(1).empty());
  EXPECT_TRUE(policy(pascal, 23 * gib, {{{1, DrafterKind::mtp, 1}, 1.3, 1}}).uses(DrafterKind::mtp));
}

}  // namespace
}  // namespace deltatune
