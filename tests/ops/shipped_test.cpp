// Shipped entries outlive edits to their kernels, so each distinct choice is held to the oracle here.
// Fusions have none, and are in tests/engine/fusion_test.cpp.
#include <set>

#include "runtime/profile/store.hpp"
#include "tests/ops/variant_test.hpp"

namespace deltatune {
namespace {

/// The smallest problem that launches kernels of the same kind. Those for slabs depend on the input's width.
Problem miniature(const ModelShape& real, Key key, const Target& target) {
  ModelShape shape = awkward_shape();
  if (is_projection(key.operation)) {
    const Projection projection = projection_of(real, key.task());
    key.part.outputs = projection.epilogue == Epilogue::store ? 32 : 0;
    key.operation = projection.epilogue == Epilogue::store ? Operation::attention_in
                    : projection.normed()                  ? key.operation
                                                           : Operation::mlp_down;
    shape.hidden = shape.mlp = shape.vocabulary = 32;
    (projection.normed() ? shape.hidden : shape.mlp) = key.part.type ? projection.inputs : 328;
  }
  if (record_of(key.operation).place == OperationRecord::Place::expert_layers) {
    shape.hidden = shape.mlp = shape.expert_width = kernels::slab_columns;
    shape.experts = 8;
    shape.experts_per_token = 2;
  }
  key.tokens = std::min(key.tokens, is_projection(key.operation) ? 80 : 192);
  key.context = std::min(key.context, 333);
  key.sequences = std::min(key.sequences, 2);
  return {shape, target, key};
}

class ShippedChoices : public OnDevice {};

TEST_P(ShippedChoices, SlowAreCorrect) {
  std::set<std::vector<KernelSpec>> seen;
  for (const auto& [origin, profile] : shipped_profiles()) {
    for (const ModelProfile& model : profile.models) {
      for (const auto& [key, entry] : model.entries) {
        if (is_schedule(key.operation) || profile.card.target_sm != target().sm) continue;
        SCOPED_TRACE(origin + ": " + label_of(key));
        const Problem problem = miniature(model.shape, key, target());
        const Choice choice = completed(problem, {entry.choice.variant, entry.choice.knobs});
        ASSERT_EQ(objection_to(problem, choice), std::nullopt);
        if (!seen.insert(kernels_of(problem, choice)).second) continue;
        const Outcome outcome = make_workload(device(), problem)->check(choice);
        EXPECT_LE(outcome.error, outcome.tolerance) << describe(choice);
      }
    }
  }
  EXPECT_FALSE(seen.empty());
}

INSTANTIATE_TEST_SUITE_P(Simulated, ShippedChoices, testing::Values(Bench{.sm = 90, .title = "hopper"}),
                         OnDevice::name);

}  // namespace
}  // namespace deltatune
