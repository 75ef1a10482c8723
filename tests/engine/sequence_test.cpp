#include <gmock/gmock.h>

#include <thread>

#include "runtime/reference/cpu_backend.hpp"
#include "tests/engine/engine_test.hpp"
#include "tests/harness/failure.hpp"

namespace deltatune {
namespace {

using testing::HasSubstr;

class Sequences : public EngineTest {
 protected:
  /// Gives the tensor F32 values of the test's own.
  void replace(Tensor& tensor, float value) {
    tensor.type = WeightType::f32;
    tensor.data = reinterpret_cast<const std::byte*>(replaced_.emplace_back(tensor.size(), value).data());
  }

  Checkpoint checkpoint_ = random_checkpoint(other_shape());

 private:
  std::vector<std::vector<float>> replaced_;
};

TEST_P(Sequences, ScoreAndEndAsTheReferenceDoes) {
  const auto reference = make_cpu_backend(checkpoint_);
  const auto expected = reference->start(64, nullptr);
  const auto backend = engine(checkpoint_);
  const auto sequence = backend->start(64, nullptr);
  for (SequenceState* each : {sequence.get(), expected.get()}) each->append(prompt(2, 3));
  EXPECT_LE(relative_distance(sequence->score(prompt(21)), expected->score(prompt(21))), tolerance() / 10);
  EXPECT_LE(relative_distance(sequence->logits(), expected->logits()), tolerance());
  EXPECT_LE(relative_distance(sequence->hidden(), expected->hidden()), tolerance());
}

TEST_P(Sequences, MoveToTheCpuAndBack) {
  const IdList ids = prompt(30);
  const auto reference = make_cpu_backend(checkpoint_);
  const auto whole = reference->start(30, nullptr);
  whole->append(ids);

  const auto backend = engine(checkpoint_);
  const auto first = backend->start(20, nullptr);
  const auto middle = reference->start(29, nullptr);
  const auto last = backend->start(30, nullptr);
  first->append(std::span(ids).first(20));
  middle->restore(first->snapshot());
  middle->append(std::span(ids).subspan(20, 9));
  last->restore(middle->snapshot());
  EXPECT_EQ(last->best_token(), middle->best_token());
  last->append(std::span(ids).last(1));
  EXPECT_LE(relative_distance(last->logits(), whole->logits()), tolerance());
}

TEST_P(Sequences, ShareGraphsWithoutMeeting) {
  const auto alone = engine(checkpoint_, {.graphs = false});
  const auto shared = engine(checkpoint_);
  const auto run = [&](Backend& backend, int seed, std::vector<float>& logits) {
    const auto sequence = backend.start(6000, nullptr);
    for (const int edge : on_gpu() ? IdList{16, 128, 512, 2048, 16, 128, 512, 2048} : IdList{16}) {
      sequence->append(prompt(edge + 1 + (seed * edge + sequence->length()) % 10, seed));
      sequence->append(prompt(1, seed));
    }
    logits = sequence->logits();
  };
  std::array<std::vector<float>, 4> logits;
  run(*alone, 1, logits[0]);
  run(*alone, 2, logits[1]);
  {
    const std::jthread other([&] { run(*shared, 1, logits[2]); });
    run(*shared, 2, logits[3]);
  }
  EXPECT_NE(logits[0], logits[1]);
  EXPECT_EQ(logits[0], logits[2]);
  EXPECT_EQ(logits[1], logits[3]);
}

TEST_P(Sequences, ForkAndResetExactly) {
  const auto backend = engine(checkpoint_);
  const auto sequence = backend->start(40, nullptr);
  sequence->append(prompt(9));
  const std::vector<float> at_fork = sequence->logits();
  const auto fork = sequence->fork(40);
  sequence->append(prompt(5, 2));
  EXPECT_EQ(fork->logits(), at_fork);
  fork->append(prompt(5, 2));
  EXPECT_EQ(fork->logits(), sequence->logits());

  sequence->reset();
  sequence->append(prompt(9));
  EXPECT_EQ(sequence->logits(), at_fork);
}

TEST_P(Sequences, BreakTiesByTheLowestIdAndNeverPickPadding) {
  const auto padded = engine(checkpoint_, {.token_count = 7});
  const auto sequence = padded->start(1, nullptr);
  sequence->append(prompt(1));
  const std::vector<float> logits = sequence->logits();
  EXPECT_GE(std::max_element(logits.begin(), logits.end()) - logits.begin(), 7);
  EXPECT_EQ(sequence->best_token(), std::max_element(logits.begin(), logits.begin() + 7) - logits.begin());

  replace(checkpoint_.head, 0.5F);
  const auto level = engine(checkpoint_);
  const auto tied = level->start(1, nullptr);
  tied->append(prompt(1));
  EXPECT_EQ(tied->best_token(), 0);
}

TEST_P(Sequences, ReportOverflowInF16Only) {
  replace(checkpoint_.layers[0].gate, 3000);
  replace(checkpoint_.layers[0].up, 3000);
  const auto backend = engine(checkpoint_);
  const auto sequence = backend->start(20, nullptr);
  const std::string running = failure_of(ErrorKind::unavailable, [&] { sequence->append(prompt(20)); });
  replace(checkpoint_.layers[0].up, 70000);
  const std::string loading =
      failure_of(ErrorKind::unavailable, [&] { upload_weights(device(), checkpoint_); });

  const bool f16 = target().half_type() == DataType::f16;
  EXPECT_THAT(running, HasSubstr(f16 ? "overflow the F16" : "no error"));
  EXPECT_THAT(loading, HasSubstr(f16 ? "up_proj.weight holds 70000" : "no error"));
}

const std::vector<Bench> generations{{.sm = 70, .title = "defaults"}, {.sm = 90, .title = "defaults"}};
INSTANTIATE_TEST_SUITE_P(Simulated, Sequences, testing::ValuesIn(generations), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, Sequences, testing::Values(Bench{.on_gpu = true, .title = "defaults"}),
                         OnDevice::name);

class LargeCache : public EngineTest {};

TEST_P(LargeCache, PagesMayLieGigabytesApart) {
  ModelShape shape = other_shape();
  shape.layers.assign(5, LayerKind::attention);
  shape.query_heads = shape.kv_heads = 4;
  const auto backend = engine(random_checkpoint(shape));
  const MemoryNeeds needs = backend->memory();
  ASSERT_GT(needs.per_token * shape.max_positions / sizeof(kernels::Half),
            (std::size_t{1} << 31) + (std::size_t{1} << 28));
  if (device().free_memory() < needs.per_token * shape.max_positions * 11 / 10)
    GTEST_SKIP() << "too little memory";

  const auto near = backend->start(200, nullptr);
  const auto between = backend->start(shape.max_positions, nullptr);
  const auto far = backend->start(200, nullptr);
  for (SequenceState* sequence : {near.get(), far.get()}) append_in_slices(*sequence, prompt(200), 199);
  EXPECT_EQ(far->logits(), near->logits());
  const Snapshot of_far = far->snapshot(), of_near = near->snapshot();
  EXPECT_TRUE(std::ranges::equal(of_far.kv, of_near.kv));
}

const std::vector<Bench> attentions{
    {.title = "defaults"}, {.settings = {"attention.variant=warp_per_row"}, .title = "warp_per_row"}};
INSTANTIATE_TEST_SUITE_P(Gpu, LargeCache, testing::ValuesIn(on_the_gpu(attentions)), OnDevice::name);

}  // namespace
}  // namespace deltatune
