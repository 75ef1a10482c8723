#include <future>
#include <set>

#include "runtime/ops/catalog.hpp"
#include "runtime/ops/fusions.hpp"
#include "runtime/profile/store.hpp"
#include "runtime/reference/cpu_backend.hpp"
#include "tests/engine/engine_test.hpp"

namespace deltatune {
namespace {

constexpr Key step_key{Operation::step, 1, 1024};
constexpr Key convolution_key{Operation::convolution, 1088};

/// Each fused variant against the CPU's reference. What it leaves in the state shows in the tokens that
/// follow.
class Fusions : public EngineTest {
 protected:
  void expect_a_right_step(const TunedChoices& tuned = {}) const {
    // Rows of more than one tile, and more pieces of state than blocks.
    ModelShape shape = other_shape();
    shape.mlp = 1096;
    shape.value_heads = 4;
    shape.layers = {LayerKind::attention, LayerKind::deltanet, LayerKind::attention, LayerKind::deltanet};
    expect_the_reference(shape, step_key, {1, 19, 1, 1}, tuned);
  }

  void expect_a_right_convolution(const TunedChoices& tuned = {}) const {
    ModelShape shape = other_shape();
    shape.layers = {LayerKind::deltanet};
    skip_if_beyond_the_card(shape);
    // The last three tokens lie on both sides of a seam.
    if (!IsSkipped()) expect_the_reference(shape, convolution_key, {2, 1026, 1}, tuned);
  }

 private:
  void expect_the_reference(const ModelShape& shape, const Key& fused, const std::vector<int>& lengths,
                            const TunedChoices& tuned) const {
    if (on_gpu()) skip_if_beyond_the_card(shape);
    if (IsSkipped()) return;
    Target card = target();
    if (!on_gpu()) card.multiprocessors = 11;
    const Plan plan(shape, card, tuned, GetParam().settings);
    ASSERT_TRUE(tuned.empty() || plan.choose(fused) == tuned.at(fused));
    ASSERT_NE(plan.choose(fused).variant, "parts");

    const Checkpoint checkpoint = random_checkpoint(shape);
    const auto reference = make_cpu_backend(checkpoint);
    const auto backend = make_engine(device(), upload_weights(device(), checkpoint), plan, {});
    const auto expected = reference->start(2000, nullptr);
    const auto sequence = backend->start(2000, nullptr);
    for (const int length : lengths) {
      const IdList ids = prompt(length, 1 + sequence->length());
      expected->append(ids);
      sequence->append(ids);
      EXPECT_LE(relative_distance(sequence->logits(), expected->logits()), tolerance()) << sequence->length();
    }
    const Snapshot state = sequence->snapshot();
    EXPECT_LE(relative_distance(state.recurrent, expected->snapshot().recurrent), tolerance());
    EXPECT_LE(relative_distance(state.history, expected->snapshot().history), tolerance());

    // Sequences that share a pass take the parts, whose kernels must be there too.
    const IdList several = prompt(3), one = prompt(1);
    const auto read = [&](Backend& from, SequenceState& prefix) {
      return from.read(prefix, std::array<Ids, 2>{several, one}, Reading::last_hidden).back();
    };
    EXPECT_LE(relative_distance(read(*backend, *sequence), read(*reference, *expected)), tolerance());
  }
};

class PersistentSteps : public Fusions {};
class ConvolvingProjections : public Fusions {};
class ShippedFusions : public Fusions {};

TEST_P(PersistentSteps, FollowTheReference) { expect_a_right_step(); }

// Each launch wants every multiprocessor. Two that each got some would wait for ever.
TEST(GpuPersistentSteps, FinishWithTheSameBitsWhenTheyShareTheCard) {
  const std::vector<DeviceInfo> cards = list_devices();
  if (cards.empty() || !cards.front().target.has_tma()) GTEST_SKIP() << "no GPU from sm_90 on";
  const Checkpoint checkpoint = open_checkpoint("0.8B");
  const auto generate = [&] {
    const auto device = open_cuda_device({});
    const Plan plan(checkpoint.shape, device->info().target, {}, {"step.variant=persistent"});
    const auto engine = make_engine(*device, upload_weights(*device, checkpoint), plan, {.slice_limit = 64});
    const auto sequence = engine->start(2000, nullptr);
    for (const Token id : prompt(2000)) sequence->append(IdList{id});
    return sequence->logits();
  };
  const std::vector<float> alone = generate();
  std::vector<std::future<std::vector<float>>> together(3);
  for (auto& logits : together) logits = std::async(std::launch::async, generate);
  for (auto& logits : together) EXPECT_TRUE(logits.get() == alone);
}

TEST_P(ConvolvingProjections, FollowTheReferenceAcrossSeams) { expect_a_right_convolution(); }

// As tests/ops/shipped_test.cpp does for the operations that have an oracle.
TEST_P(ShippedFusions, SlowAreCorrect) {
  std::set<std::pair<Operation, Choice>> distinct;
  for (const auto& [origin, profile] : shipped_profiles()) {
    for (const ModelProfile& model : profile.models) {
      for (const auto& [key, entry] : model.entries) {
        const bool is_fused = !operations_within(key.operation).empty() && entry.choice.variant != unfused;
        if (is_fused && profile.card.target_sm == target().sm)
          distinct.emplace(key.operation, completed({model.shape, target(), key}, entry.choice));
      }
    }
  }
  EXPECT_FALSE(distinct.empty());
  for (const auto& [operation, choice] : distinct) {
    SCOPED_TRACE(describe(choice));
    if (operation == Operation::step) {
      expect_a_right_step({{step_key, choice}});
    } else {
      ASSERT_EQ(operation, Operation::convolution) << "a new fusion needs a case here";
      expect_a_right_convolution({{convolution_key, choice}});
    }
  }
}

const std::vector<Bench> steps{
    {.sm = 90, .settings = {"step.variant=persistent", "attention_inside=1"}, .title = "whole"},
    {.sm = 90, .settings = {"step.variant=persistent", "attention_inside=1", "kv_bits=8"}, .title = "kv8"},
    {.sm = 90, .settings = {"step.variant=persistent", "attention_inside=0"}, .title = "between_attentions"}};
const std::vector<Bench> convolutions{
    {.sm = 90, .settings = {"convolution.variant=in_wgmma"}, .title = "wgmma"},
    {.sm = 75, .settings = {"convolution.variant=in_mma"}, .title = "mma"},
};
INSTANTIATE_TEST_SUITE_P(Simulated, ShippedFusions, testing::Values(Bench{.sm = 90, .title = "hopper"}),
                         OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Simulated, PersistentSteps, testing::ValuesIn(steps), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, PersistentSteps, testing::ValuesIn(on_the_gpu(steps)), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Simulated, ConvolvingProjections, testing::ValuesIn(convolutions), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, ConvolvingProjections, testing::ValuesIn(on_the_gpu(convolutions)),
                         OnDevice::name);

}  // namespace
}  // namespace deltatune
