// A sequence gets the same result among others as alone.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "tests/engine/engine_test.hpp"
#include "tests/harness/failure.hpp"

namespace deltatune {
namespace {

using Sequence = std::unique_ptr<SequenceState>;

IdList joined(IdList first, const IdList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Batches : public EngineTest {
 protected:
  static constexpr Token poisoned_token = 500;

  void SetUp() override {
    EngineTest::SetUp();
    if (IsSkipped()) return;
    ModelShape shape = other_shape();
    if (GetParam().title.ends_with("attention_last")) std::ranges::reverse(shape.layers);
    skip_if_beyond_the_card(shape);
    if (IsSkipped()) return;

    checkpoint_ = random_checkpoint(shape);
    embedding_ = checkpoint_.embedding.values();
    embedding_.at(std::size_t{1} * poisoned_token * shape.hidden) = std::numeric_limits<float>::quiet_NaN();
    checkpoint_.embedding.type = WeightType::f32;
    checkpoint_.embedding.data = reinterpret_cast<const std::byte*>(embedding_.data());
    backend_ = engine(checkpoint_);
  }

  [[nodiscard]] Sequence after(const IdList& ids, int capacity = 400) const {
    Sequence sequence = backend_->start(std::max(capacity, static_cast<int>(ids.size()) + 8), nullptr);
    if (!ids.empty()) sequence->append(ids);
    return sequence;
  }

  [[nodiscard]] std::vector<std::exception_ptr> failures_of(std::vector<BatchEntry> batch) const {
    backend_->forward(batch);
    std::vector<std::exception_ptr> failures(batch.size());
    std::ranges::transform(batch, failures.begin(), &BatchEntry::failure);
    return failures;
  }

  void expect_alike(const std::vector<float>& values, const std::vector<float>& expected) const {
    EXPECT_LE(relative_distance(values, expected), tolerance());
  }

  /// Appends pieces of these lengths, one round after the other, to as many sequences together and alone.
  void expect_the_same_as_alone(const std::vector<std::vector<int>>& rounds, int capacity = 400) {
    std::vector<Sequence> together, alone;
    for (std::size_t i = 0; i < rounds.front().size(); ++i) {
      together.push_back(after({}, capacity));
      alone.push_back(after({}, capacity));
    }
    for (const std::vector<int>& lengths : rounds) {
      std::vector<IdList> pieces(lengths.size());
      std::vector<BatchEntry> batch;
      for (std::size_t i = 0; i < lengths.size(); ++i) {
        pieces[i] = prompt(lengths[i], static_cast<int>(i) + 1 + alone[i]->length());
        batch.push_back({together[i].get(), pieces[i]});
        alone[i]->append(pieces[i]);
      }
      EXPECT_THAT(failures_of(batch), testing::Each(nullptr));
      for (std::size_t i = 0; i < lengths.size(); ++i) {
        SCOPED_TRACE(fmt::format("sequence {}, after {} more tokens", i, lengths[i]));
        EXPECT_EQ(together[i]->length(), alone[i]->length());
        const std::vector<float> logits = together[i]->logits();
        EXPECT_EQ(together[i]->best_token(), std::ranges::max_element(logits) - logits.begin());
        expect_alike(logits, alone[i]->logits());
        expect_alike(together[i]->hidden(), alone[i]->hidden());
      }
    }
  }

  std::unique_ptr<Backend> backend_;

 private:
  std::vector<float> embedding_;
  Checkpoint checkpoint_;
};

TEST_P(Batches, MixPromptsAndSteps) { expect_the_same_as_alone({{5, 1, 19, 1}, {1, 1, 1, 1}, {1, 7, 1, 3}}); }

TEST_P(Batches, SlowMeetTheEdgesOfChunks) {
  expect_the_same_as_alone({{63, 64, 65, 1, 128, 129, 2}, {1, 1, 64, 33, 1, 16, 17}, {1, 1, 1, 1, 1, 1, 1}});
  if (!on_gpu()) return;
  expect_the_same_as_alone(
      {{9000, 3, 2049, 2048, 1025, 1, 700, 600}, {1, 1, 1, 1, 1, 1, 1, 1}, {2, 9, 1, 1, 80, 90, 1, 5}}, 9100);
  expect_the_same_as_alone({std::vector(300, 3), std::vector(300, 1)});
}

TEST_P(Batches, SlowShareTheCacheWithForksOfForksOfAFreedParent) {
  const IdList start = prompt(645), second = prompt(3, 2), third = prompt(6, 3);
  Sequence parent = after(start);
  Sequence child = parent->fork(650);
  const Sequence sibling = parent->fork(646);
  parent->reset();
  parent->append(prompt(9, 5));
  parent = nullptr;
  child->append(second);
  const Sequence grandchild = child->fork(648);
  child = nullptr;
  grandchild->set_capacity(660);
  const IdList step{7};
  EXPECT_THAT(failures_of({{grandchild.get(), third}, {sibling.get(), step}}), testing::Each(nullptr));

  const Sequence expected = after(start, 660);
  const Sequence expected_sibling = after({}, 660);
  expected_sibling->restore(expected->snapshot());
  expected_sibling->append(step);
  expect_alike(sibling->logits(), expected_sibling->logits());
  expected->append(joined(second, third));
  expect_alike(grandchild->logits(), expected->logits());

  const Snapshot shared = grandchild->snapshot();
  grandchild->unshare();
  const Snapshot own = grandchild->snapshot();
  EXPECT_TRUE(std::ranges::equal(shared.kv, own.kv));
  for (SequenceState* each : {grandchild.get(), expected.get()}) each->append(step);
  expect_alike(grandchild->logits(), expected->logits());
}

TEST_P(Batches, KeepANeighbourThatIsNotFiniteToItself) {
  const IdList start = prompt(on_gpu() ? 645 : 4), sound = prompt(6, 2), poisoned{3, poisoned_token, 4};
  Sequence sick = after(start);
  const Sequence child = sick->fork(700), stranger = after({});
  const auto failures = failures_of({{stranger.get(), sound}, {sick.get(), poisoned}, {child.get(), sound}});
  EXPECT_THAT(failures, testing::ElementsAre(nullptr, testing::Ne(nullptr), nullptr));
  expect_alike(stranger->logits(), after(sound)->logits());
  expect_alike(child->logits(), after(joined(start, sound))->logits());

  EXPECT_THAT(
      failure_of(target().half_type() == DataType::f16 ? ErrorKind::unavailable : ErrorKind::bad_input,
                 [&] {
                   backend_->read(*stranger, std::array<Ids, 2>{sound, poisoned}, Reading::scores);
                 }),
      testing::HasSubstr("not finite"));

  // Whoever gets its memory next must find nothing left.
  sick->reset();
  sick->append(prompt(1));
  expect_alike(sick->logits(), after(prompt(1))->logits());
}

TEST_P(Batches, ScoreCandidatesAndLeaveThePrefixAlone) {
  const Sequence prefix = after(prompt(11), 0);
  const Snapshot before = prefix->snapshot();
  const std::vector<IdList> candidates{prompt(5, 2), prompt(1, 3), prompt(20, 4),
                                       prompt(on_gpu() ? 9000 : 2, 5)};
  const std::vector<Ids> spans(candidates.begin(), candidates.end());
  const auto scores = backend_->read(*prefix, spans, Reading::scores);
  for (std::size_t i = 0; i < candidates.size(); ++i)
    EXPECT_LE(relative_distance(scores.at(i), prefix->fork(9100)->score(candidates[i])), tolerance() / 10)
        << i;

  const Snapshot now = prefix->snapshot();
  EXPECT_EQ(now.recurrent, before.recurrent);
  EXPECT_EQ(now.history, before.history);
  EXPECT_EQ(now.logits, before.logits);
}

TEST_P(Batches, EmbedByTheLastTokenOrTheMean) {
  const Sequence empty = after({});
  const std::vector<IdList> texts{prompt(4), prompt(1, 2), prompt(on_gpu() ? 300 : 6, 3)};
  const std::vector<Ids> spans(texts.begin(), texts.end());
  const auto last = backend_->read(*empty, spans, Reading::last_hidden);
  const auto mean = backend_->read(*empty, spans, Reading::mean_hidden);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const Sequence alone = after({});
    std::vector<float> expected(last.at(i).size());
    for (const Token id : texts[i]) {
      alone->append(std::array{id});
      std::ranges::transform(expected, alone->hidden(), expected.begin(), [&](float sum, float value) {
        return sum + value / static_cast<float>(texts[i].size());
      });
    }
    expect_alike(last[i], alone->hidden());
    expect_alike(mean.at(i), expected);
  }
}

TEST_P(Batches, SampleInThePassAsFromTheLogitsAfterIt) {
  const Sampler sampler({.sampling = {.temperature = 1, .top_k = 40, .seed = 7}}, {}, poisoned_token);
  const IdList sound = prompt(5), poisoned{poisoned_token};
  const Sequence first = after({}), sick = after({}), idle = after(prompt(3, 2));
  std::vector<BatchEntry> batch{
      {first.get(), sound, &sampler}, {sick.get(), poisoned, &sampler}, {idle.get(), {}, &sampler}};
  backend_->forward(batch);
  EXPECT_EQ(batch[0].sampled.token, sampler.draw(first->logits(), 5).token);
  EXPECT_NE(batch[1].failure, nullptr);
  EXPECT_EQ(batch[2].sampled.token, sampler.draw(idle->logits(), 3).token);
}

class ShortSlices : public Batches {};

TEST_P(ShortSlices, SplitWorkThatIsTooLarge) {
  expect_the_same_as_alone({{70, 3, 1, 4}});

  const Sequence prefix = after(prompt(2));
  const IdList text = prompt(70, 2);
  const std::array<Ids, 3> texts{text, Ids(text).first(64), Ids(text).first(3)};
  const auto scores = backend_->read(*prefix, texts, Reading::scores);
  expect_alike({scores[0].begin(), scores[0].begin() + 64}, scores[1]);
  const Sequence whole = prefix->fork(80);
  whole->append(Ids(text).first(60));
  expect_alike({scores[0].begin() + 60, scores[0].end()}, whole->score(Ids(text).last(10)));
  expect_alike(backend_->read(*prefix, texts, Reading::last_hidden)[0], whole->hidden());
}

const std::vector<Bench> batch_plans{
    {.sm = 90, .title = "attention_last"},
    {.sm = 90, .settings = {"kv_bits=8"}, .title = "kv8_attention_last"},
    {.sm = 61, .title = "defaults"},
    {.sm = 70, .title = "attention_last"},
    {.sm = 75, .settings = {"deltanet.variant=recurrent"}, .title = "recurrent"}};
INSTANTIATE_TEST_SUITE_P(Simulated, Batches, testing::ValuesIn(batch_plans), OnDevice::name);

const std::vector<Bench> batch_plans_of_a_card{
    {.title = "defaults"},
    {.title = "attention_last"},
    {.settings = {"kv_bits=8"}, .title = "kv8"},
    {.settings = {"kv_bits=8"}, .title = "kv8_attention_last"},
    {.settings = {"variant=mma"}, .title = "mma"},
    {.settings = {"variant=wmma"}, .title = "wmma"},
    {.settings = {"deltanet.variant=recurrent", "attention.variant=warp_per_row"}, .title = "recurrent"},
    {.settings = {"deltanet.variant=scalar", "attention.variant=cublas"}, .title = "cublas"}};
INSTANTIATE_TEST_SUITE_P(Gpu, Batches, testing::ValuesIn(on_the_gpu(batch_plans_of_a_card)), OnDevice::name);

const std::vector<Bench> short_slices{{.sm = 90, .settings = {"slice_tokens=64"}, .title = "attention_last"}};
INSTANTIATE_TEST_SUITE_P(Simulated, ShortSlices, testing::ValuesIn(short_slices), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, ShortSlices, testing::ValuesIn(on_the_gpu(short_slices)), OnDevice::name);

}  // namespace
}  // namespace deltatune
