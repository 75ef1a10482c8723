#include <cmath>
#include <cstdlib>

#include "runtime/reference/cpu_backend.hpp"
#include "tests/reference/expected.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

constexpr const char* tiny_model = DELTATUNE_TEST_DATA "/tiny-model";
constexpr const char* odd_model = DELTATUNE_TEST_DATA "/odd-model";
constexpr double tolerance = 1e-4;
constexpr int capacity = 1100;

using Tokens = std::vector<Token>;

Tokens continue_greedily(SequenceState& sequence, std::size_t count) {
  Tokens ids;
  while (ids.size() < count) sequence.append({&ids.emplace_back(sequence.best_token()), 1});
  return ids;
}

class ReferenceInSlices : public testing::TestWithParam<int> {};

TEST_P(ReferenceInSlices, AgreesWithTransformers) {
  for (const char* model : {tiny_model, odd_model}) {
    const auto backend = make_cpu_backend(open_checkpoint(model));
    const auto sequence = backend->start(capacity, nullptr);
    for (const ExpectedCase& expected : expected_cases(model)) {
      SCOPED_TRACE(testing::Message() << model << ", " << expected.ids.size() << " tokens");
      sequence->reset();
      for (std::span<const std::int32_t> rest = expected.ids; !rest.empty();) {
        const std::size_t count = std::min<std::size_t>(GetParam(), rest.size());
        sequence->append(rest.first(count));
        rest = rest.subspan(count);
      }
      EXPECT_LE(relative_distance(sequence->logits(), expected.last_logits), tolerance);
      EXPECT_EQ(continue_greedily(*sequence, expected.greedy_ids.size()), expected.greedy_ids);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ReferenceInSlices, testing::Values(1, 5, 64, capacity));

TEST(Reference, ScoresAndHiddenStatesAgreeWithTransformers) {
  const auto backend = make_cpu_backend(open_checkpoint(odd_model));
  for (const ExpectedCase& expected : expected_cases(odd_model)) {
    const auto sequence = backend->start(capacity, nullptr);
    const std::vector<float> scores = sequence->score(expected.ids);
    EXPECT_TRUE(std::isnan(scores.front()));
    EXPECT_LE(relative_distance(std::span(scores).subspan(1), expected.scores), tolerance);
    EXPECT_LE(relative_distance(sequence->hidden(), expected.last_hidden), tolerance);
    EXPECT_LE(relative_distance(sequence->logits(), expected.last_logits), tolerance);
  }
}

TEST(Reference, RestoresACacheOfAnyTypeIntoAnotherCapacity) {
  const auto backend = make_cpu_backend(open_checkpoint(odd_model));
  const ExpectedCase expected = expected_cases(odd_model).back();
  const auto original = backend->start(capacity, nullptr);
  original->append(std::span(expected.ids).first(140));
  for (const auto& [type, limit] :
       {std::pair{DataType::f32, tolerance}, {DataType::f16, 0.005}, {DataType::bf16, 0.025}}) {
    Snapshot snapshot = original->snapshot();
    std::vector<float> kv(snapshot.kv.size() / sizeof(float));
    snapshot.kv_format.decode(snapshot.kv.data(), kv);
    snapshot.kv_format.type = type;
    std::vector<std::byte> narrowed(kv.size() * size_of(type));
    narrow(kv, type, narrowed.data());
    snapshot.kv = narrowed;

    const auto restored = backend->start(150, nullptr);
    restored->restore(snapshot);
    restored->append(std::span(expected.ids).subspan(140));
    EXPECT_LE(relative_distance(restored->logits(), expected.last_logits), limit) << name_of(type);
  }
}

TEST(Reference, RunsModelsWithOneKindOfLayer) {
  for (const LayerKind kind : {LayerKind::deltanet, LayerKind::attention}) {
    ModelShape shape = read_shape(odd_model);
    shape.layers = {kind};
    const auto backend = make_cpu_backend(random_checkpoint(shape));
    const auto first = backend->start(3, nullptr), second = backend->start(3, nullptr);
    first->append(Tokens{1, 2});
    second->restore(first->snapshot());
    first->append(Tokens{3});
    second->append(Tokens{3});
    EXPECT_EQ(first->logits(), second->logits());
  }
}

TEST(Reference, TiesGoToTheLowestIdAndNanIsAnError) {
  Checkpoint model = open_checkpoint(odd_model);
  std::vector<float> head(model.head.size());
  model.head.type = WeightType::f32;
  model.head.data = std::as_bytes(std::span(head)).data();
  const auto backend = make_cpu_backend(model);
  const auto sequence = backend->start(2, nullptr);
  sequence->append(Tokens{5});
  EXPECT_EQ(sequence->best_token(), 0);
  head.back() = NAN;
  EXPECT_TRUE(refuses([&] { sequence->append(Tokens{5}); }, {"not finite"}));
}

TEST(Reference, GivesThePublishedIdsOfTheReleasedModel) {
  const char* folder = std::getenv("DELTATUNE_TEST_QWEN_0_8B");
  if (folder == nullptr) GTEST_SKIP() << "set DELTATUNE_TEST_QWEN_0_8B to a folder with Qwen/Qwen3.5-0.8B";
  const auto backend = make_cpu_backend(open_checkpoint(folder));
  const auto sequence = backend->start(16, nullptr);
  sequence->append(Tokens{760, 6511, 314, 9338, 369});
  EXPECT_EQ(continue_greedily(*sequence, 4), (Tokens{11751, 13, 198, 760}));

  sequence->reset();
  Tokens best;
  for (const std::int32_t id : {1, 306, 4658, 278, 6593, 310, 2834, 338}) {
    sequence->append({&id, 1});
    best.push_back(sequence->best_token());
  }
  EXPECT_EQ(best, (Tokens{198, 74, 9230, 198, 1, 264, 1, 198}));
}

}  // namespace
}  // namespace deltatune
