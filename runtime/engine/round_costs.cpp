#include "runtime/engine/round_costs.hpp"

#include <algorithm>

#include "runtime/ops/fusions.hpp"
#include "runtime/ops/moe/expert_layout.hpp"

namespace deltatune {
namespace {

/// The bytes of weights that one token reads.
struct StepBytes {
  explicit StepBytes(const ModelShape& shape) {
    for (const auto& [task, runs] : tasks_of(shape)) {
      if (task.operation == Operation::experts)
        experts +=
            1.0 * runs * shape.experts_per_token * static_cast<double>(ExpertLayout(shape, task.part).bytes);
      if (!is_projection(task.operation)) continue;
      const auto bytes = static_cast<double>(projection_of(shape, task).weight_bytes());
      all += runs * bytes;
      if (task.operation == Operation::head) head = bytes;
    }
    all += experts;
  }

  double all = 0, head = 0, experts = 0;
};

/// More rows share a dense matrix, but pick other experts.
double further_experts(int rows, const ModelShape& shape) {
  if (shape.experts == 0) return 0;
  const StepBytes bytes(shape);
  return bytes.experts / bytes.all * (expected_experts(shape, rows) / shape.experts_per_token - 1);
}

/// In steps of one token through separate kernels. The constants are above what an H200 shows, so that an
/// untuned card errs toward too few drafts.
double estimated_pass(int rows, const Plan& plan) {
  constexpr double persistent_step = 0.7, second_row = 1.2, each_row = 0.025;
  if (rows > 1) return second_row + each_row * padded_rows(rows) + further_experts(rows, plan.shape());
  return plan.choose({Operation::step, 1, typical_context(1, 0)}).variant == unfused ? 1 : persistent_step;
}

/// A draft reads one layer and the head.
double estimated_mtp_draft(const ModelShape& shape) {
  const StepBytes bytes(shape);
  return bytes.head / bytes.all + 2.0 / static_cast<double>(shape.layers.size());
}

}  // namespace

std::vector<RoundKind> tuned_rounds(bool has_mtp_block) {
  std::vector<RoundKind> rounds;
  for (const int sequences : {1, 2, 4, 8, 16}) {
    for (int depth = 1; has_mtp_block && depth <= 4; ++depth)
      rounds.push_back({sequences, DrafterKind::mtp, depth});
    for (const int depth : {1, 3, 7}) rounds.push_back({sequences, DrafterKind::lookup, depth});
  }
  return rounds;
}

std::vector<RoundCost> with_estimates(std::vector<RoundCost> measured, const Plan& plan) {
  // Without tensor cores, more rows soon cost as much as more steps, and only a measurement can tell.
  if (!plan.target().prefers_mma()) return measured;
  std::vector<RoundCost> costs = measured;
  const double mtp_draft = estimated_mtp_draft(plan.shape());
  for (const RoundKind& kind : tuned_rounds(plan.shape().mtp.has_value())) {
    if (std::ranges::any_of(measured,
                            [&](const RoundCost& cost) { return cost.kind.drafter == kind.drafter; }))
      continue;
    const double drafting = kind.drafter == DrafterKind::mtp ? kind.depth * mtp_draft : 0;
    costs.push_back({kind, estimated_pass(kind.sequences * (1 + kind.depth), plan) + drafting,
                     estimated_pass(kind.sequences, plan)});
  }
  return costs;
}

}  // namespace deltatune
