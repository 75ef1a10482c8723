#include <cmath>
#include <limits>

#include "tests/ops/variant_test.hpp"

namespace deltatune {
namespace {

struct AccuracyRow {
  float key_cosine;
  bool beta_near_one;
  double whole_limit, head_limit;
};

constexpr double finite = std::numeric_limits<double>::max();
constexpr std::array<AccuracyRow, 5> accuracy_table{{{0, false, 0.008, 0.02},
                                                     {0.9F, false, 0.008, 0.02},
                                                     {0.9F, true, 0.03, 0.05},
                                                     {1, false, 0.03, 0.05},
                                                     {1, true, finite, finite}}};

using LogDecay = double (*)(int, double);
constexpr LogDecay never_forgets = [](int /*head*/, double /*draw*/) { return 0.0; };
constexpr LogDecay usual = [](int /*head*/, double draw) { return usual_log_decay(draw); };
constexpr LogDecay forgets_at_once = [](int /*head*/, double draw) { return draw - 20; };

class DeltaNet : public VariantTest {
 protected:
  void SetUp() override {
    VariantTest::SetUp();
    if (!IsSkipped() && beyond_the_card(problem(awkward_shape(), Operation::deltanet, 512)))
      GTEST_SKIP() << "not for this card";
  }

  void expect_accuracy(const AccuracyRow& row, LogDecay log_decay, bool zero_state, bool grouped,
                       int tokens = 512) {
    ModelShape shape = awkward_shape();
    shape.key_heads = grouped ? 1 : 2;
    const Problem size = problem(shape, Operation::deltanet, std::max(tokens, 2));
    DeltaInputs inputs{tokens, row.key_cosine, zero_state, log_decay};
    if (row.beta_near_one) inputs.beta = [](int /*head*/, double /*draw*/) { return 0.99; };
    const auto op_benchmark = deltanet_core(device(), size, inputs);

    SCOPED_TRACE(testing::Message() << tokens << " tokens, cosine " << row.key_cosine << ", beta near one "
                                    << row.beta_near_one << ", g(0) " << log_decay(0, 0) << ", zero state "
                                    << zero_state << ", grouped " << grouped);
    EXPECT_FALSE(std::isnan(op_benchmark->check(choice(size)).error));
    for (const oracle::Deviation& deviation :
         {op_benchmark->output_deviation(), op_benchmark->state_deviation()}) {
      EXPECT_LE(deviation.overall(), row.whole_limit);
      EXPECT_LE(deviation.worst(), row.head_limit);
    }
  }
};

TEST_P(DeltaNet, MeetsTheAccuracyTableWhereItIsHardest) {
  for (const AccuracyRow& row : {accuracy_table[1], accuracy_table[3]})
    expect_accuracy(row, never_forgets, false, true);
}

TEST_P(DeltaNet, MixesSeveralSequences) {
  const Problem size = problem(awkward_shape(), Operation::deltanet, 67, 0, 3);
  Choice unsegmented = choice(size);
  if (unsegmented.knobs.contains("segments")) unsegmented.knobs["segments"] = 1;
  const Outcome outcome = deltanet_mixer(device(), size, 67)->check(unsegmented);
  EXPECT_LE(outcome.error, outcome.tolerance);
}

TEST_P(DeltaNet, MixesWithHistoryAndPartialChunks) {
  for (const int tokens : {2, 67, 200}) {
    const Problem size = problem(awkward_shape(), Operation::deltanet, tokens);
    expect_correct(*deltanet_mixer(device(), size, tokens), size);
  }
}

TEST_P(DeltaNet, SlowMeetsTheWholeAccuracyTable) {
  int turn = 0;
  for (const AccuracyRow& row : accuracy_table) {
    for (const LogDecay log_decay : {never_forgets, usual, forgets_at_once}) {
      // A card runs all four kinds of start and grouping; the simulator takes them in turn.
      for (int kind = 0; kind < 4; ++kind) {
        if (on_gpu() || kind == turn % 4) expect_accuracy(row, log_decay, kind % 2 == 0, kind / 2 == 0);
      }
      ++turn;
    }
  }
}

TEST_P(DeltaNet, SlowKeepsTheStateRightAtEveryRemainder) {
  for (int tokens = 1; tokens <= (on_gpu() ? 192 : 64); ++tokens)
    expect_accuracy(accuracy_table[0], usual, false, true, tokens);
}

/// Segments long enough for some heads to forget all that came before, and for others to forget only in
/// places.
TEST_P(DeltaNet, SlowDropsOnlyWhatIsForgotten) {
  expect_accuracy(
      accuracy_table[0],
      [](int head, double draw) { return head == 0    ? usual_log_decay(draw) * 2
                                         : draw > 2.9 ? -30
                                                      : 0; },
      false, true, 1500);
}

const std::vector<Bench> deltanet_variants{
    {.sm = 61, .settings = {"variant=recurrent"}, .title = "recurrent"},
    {.sm = 80, .settings = {"variant=recurrent", "j_splits=1"}, .title = "recurrent_whole"},
    {.sm = 61, .settings = {"variant=scalar"}, .title = "scalar"},
    {.sm = 80, .settings = {"variant=scalar", "chunk=32", "j_splits=8"}, .title = "scalar_32"},
    {.sm = 70, .settings = {"variant=wmma"}, .title = "wmma"},
    {.sm = 70, .settings = {"variant=wmma", "chunk=16", "j_splits=8"}, .title = "wmma_16"},
    {.sm = 80, .settings = {"variant=wmma", "chunk=64", "j_splits=2"}, .title = "wmma_64"},
    {.sm = 75, .settings = {"variant=mma", "chunk=32", "warps=2", "segments=3"}, .title = "mma_32"},
    {.sm = 80,
     .settings = {"variant=mma", "chunk=64", "j_splits=1", "warps=8", "segments=4"},
     .title = "mma_64"},
    {.sm = 90, .settings = {"variant=wgmma", "j_splits=2", "stages=3"}, .title = "wgmma_split"},
    {.sm = 90, .settings = {"variant=wgmma", "j_splits=1", "segments=8"}, .title = "wgmma_segments"},
};
INSTANTIATE_TEST_SUITE_P(Simulated, DeltaNet, testing::ValuesIn(deltanet_variants), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, DeltaNet, testing::ValuesIn(on_the_gpu(deltanet_variants)), OnDevice::name);

class DeltaNetStep : public VariantTest {};

TEST_P(DeltaNetStep, TakesAFewTokensWithAnyGrouping) {
  for (const int group : {1, 3}) {
    ModelShape shape = awkward_shape();
    shape.key_heads = 2;
    shape.value_heads = 2 * group;
    for (const auto& [tokens, sequences] :
         {std::pair(1, 1), std::pair(2, 1), std::pair(8, 1), std::pair(1, 9)}) {
      const Problem size = problem(shape, Operation::deltanet, tokens, 0, sequences);
      ASSERT_FALSE(beyond_the_card(size));
      expect_correct(*deltanet_mixer(device(), size, tokens), size);
    }
  }
}

const std::vector<Bench> step{{.sm = 80, .settings = {"variant=step"}, .title = "step"}};
INSTANTIATE_TEST_SUITE_P(Simulated, DeltaNetStep, testing::ValuesIn(step), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, DeltaNetStep, testing::ValuesIn(on_the_gpu(step)), OnDevice::name);

}  // namespace
}  // namespace deltatune
