#include <cmath>
#include <future>
#include <optional>
#include <utility>

#include "tests/api/on_each_device.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

TEST_P(OnEachDevice, ASavedStateContinuesFromAnySplit) {
  const int compiled = model->kernels_compiled();
  Sequence second = prefilled(*model, {1, 2, 3}, length);
  for (const int split : {0, 1, 2, 64, 65, length - 1, length}) {
    Sequence first = model->start();
    if (split > 0) first.append(part(expected.ids, 0, split));
    first.save(box.path("state"));
    EXPECT_EQ(saved_length(box.path("state")), split);
    second.restore(box.path("state"));
    if (split < length) second.append(part(expected.ids, split, length));
    EXPECT_TRUE(agree(second.logits(), expected.last_logits)) << split;
    EXPECT_EQ(second.next_token(), expected.greedy_ids.front());
  }
  EXPECT_EQ(model->kernels_compiled(), compiled);
}

TEST_P(OnEachDevice, AStateMovesToTheCpuAndBack) {
  prefilled(*model, part(expected.ids, 0, 50)).save(box.path("state"));
  Sequence there = on_cpu(tiny_model).start();
  there.restore(box.path("state"));
  there.append(part(expected.ids, 50, 100));
  there.save(box.path("state"));
  Sequence back = model->start();
  back.restore(box.path("state"));
  back.append(part(expected.ids, 100, length));
  EXPECT_TRUE(agree(back.logits(), expected.last_logits));
}

TEST_P(OnEachDevice, ALongPrefixIsNotReadAgainSlow) {
  const Model quick = GetParam() == cpu ? on_cpu(odd_model) : *model;
  std::vector<Token> ids(12031);
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = cases.back().ids[i % 1000] % quick.info().vocabulary;
  prefilled(quick, part(ids, 0, 12000), 12000).save(box.path("state"));
  Sequence resumed = quick.start({.capacity = 12031});
  resumed.restore(box.path("state"));
  resumed.append(part(ids, 12000, 12031));
  EXPECT_TRUE(agree(resumed.logits(), prefilled(quick, ids, 12031).logits()));
}

TEST_P(OnEachDevice, AForkGoesItsOwnWayAndKeepsTheModelAlive) {
  std::optional<Sequence> original = prefilled(*model, part(expected.ids, 0, 100));
  Sequence fork = original->fork();
  original->append({7, 8, 9});
  original.reset();
  model.reset();
  fork.append(part(expected.ids, 100, length));
  EXPECT_TRUE(agree(fork.logits(), expected.last_logits));
  fork.reset();
  fork.append(cases[1].ids);
  EXPECT_TRUE(agree(fork.logits(), cases[1].last_logits));
}

TEST_P(OnEachDevice, InterleavedSequencesGiveWhatEachGivesAlone) {
  const auto& ids = cases.back().ids;
  for (const int size : {65, 74, 129, 138}) {
    const std::vector<Token> one = part(ids, 0, size), other = part(ids, 500, 500 + size);
    Sequence alone = prefilled(*model, one);
    const std::vector<Token> continued = alone.generate(3);

    Sequence first = prefilled(*model, one), second = prefilled(*model, other);
    for (const Token token : continued) {
      EXPECT_EQ(first.generate(1), std::vector{token});
      second.generate(1);
    }
    EXPECT_EQ(first.logits(), alone.logits()) << size;
  }
}

TEST_P(OnEachDevice, ThreadsShareModels) {
  const Model twin(tiny_model, {.device = GetParam(), .profile = "none", .graphs = false});
  std::vector<std::future<std::vector<float>>> threads(7);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::async(std::launch::async,
                            [&, i] { return prefilled(i % 3 == 0 ? twin : *model, cases[i].ids).logits(); });
  }
  for (std::size_t i = 0; i < threads.size(); ++i) EXPECT_TRUE(agree(threads[i].get(), cases[i].last_logits));
}

TEST_P(OnEachDevice, RunsOnTheCallersStream) {
  void* const per_thread_stream = reinterpret_cast<void*>(2);  // CU_STREAM_PER_THREAD
  Sequence ours = model->start({.stream = per_thread_stream});
  ours.append(expected.ids);
  Sequence plain = prefilled(*model, expected.ids);
  EXPECT_EQ(ours.generate(3), plain.generate(3));
  EXPECT_EQ(ours.fork().logits(), plain.logits());
}

TEST_P(OnEachDevice, ScoresAndHiddenStatesDoNotDependOnThePieces) {
  Sequence whole = on_cpu(tiny_model).start();
  const std::vector<float> all = whole.score(expected.ids);
  EXPECT_TRUE(std::isnan(all.front()));

  Sequence sequence = prefilled(*model, part(expected.ids, 0, 1));
  std::vector<float> scores = sequence.score(part(expected.ids, 1, 2));
  for (const float score : sequence.score(part(expected.ids, 2, length))) scores.push_back(score);
  EXPECT_TRUE(agree(scores, {all.begin() + 1, all.end()}));
  EXPECT_TRUE(agree(sequence.hidden(), whole.hidden()));
  EXPECT_TRUE(agree(sequence.logits(), expected.last_logits));
}

TEST_P(OnEachDevice, ARefusedCallChangesNothing) {
  prefilled(*model, expected.ids).save(box.path("long"));
  prefilled(on_cpu(odd_model), {1}).save(box.path("foreign"));
  Sequence sequence = model->start({.capacity = 3});
  EXPECT_TRUE(refuses([&] { (void)sequence.logits(); }, {"empty"}));
  sequence.append(part(cases[1].ids, 0, 1));
  EXPECT_TRUE(refuses([&] { sequence.append({}); }, {"empty"}));
  EXPECT_TRUE(refuses([&] { sequence.append({5, 1024}); }, {"1024", "1023"}));
  EXPECT_TRUE(refuses([&] { sequence.score({-1}); }, {"-1"}));
  EXPECT_TRUE(refuses([&] { sequence.append({1, 2, 3}); }, {"capacity of 3"}));
  EXPECT_TRUE(refuses([&] { sequence.restore(box.path("long")); }, {"long", "capacity of 3"}));
  EXPECT_TRUE(refuses([&] { sequence.restore(box.path("foreign")); }, {"foreign", "another model"}));
  EXPECT_TRUE(refuses([&] { sequence.generate(1, {.temperature = -1}); }, {"temperature"}));
  EXPECT_TRUE(refuses([&] { (void)model->start({.capacity = 262145}); }, {"262144"}));
  sequence.append(part(cases[1].ids, 1, 3));
  EXPECT_TRUE(agree(sequence.logits(), cases[1].last_logits));
}

INSTANTIATE_TEST_SUITE_P(Cpu, OnEachDevice, testing::Values(cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, OnEachDevice, testing::Values(0));

TEST(Sequence, TheViewHasTheSavedLayoutAndTheReportedSize) {
  const Model model = on_cpu(odd_model);
  const Sequence sequence = prefilled(model, {1, 2, 3}, 5);
  const StateView view = sequence.view();
  using Extents = std::vector<std::int64_t>;
  EXPECT_EQ(view.recurrent.extents, (Extents{2, 6, 7, 10}));
  EXPECT_EQ(view.history.extents, (Extents{2, 2, 82}));
  EXPECT_EQ(view.kv.extents, (Extents{2, 2, 2, 5, 12}));
  EXPECT_EQ(model.info().memory.per_token, sizeof(float) * 2 * 2 * 2 * 12);

  Sandbox box;
  sequence.save(box.path("state"));
  const std::string file = box.read("state");
  const auto saved = parse_safetensors(file, "state").tensors;
  const std::string_view recurrent = saved.at("recurrent").bytes, kv = saved.at("kv").bytes;
  EXPECT_EQ(std::string_view(static_cast<const char*>(view.recurrent.data), recurrent.size()), recurrent);
  ASSERT_EQ(kv.size(), 3 * model.info().memory.per_token);
  constexpr std::size_t row = 12 * sizeof(float);
  EXPECT_EQ(std::string_view(static_cast<const char*>(view.kv.data) + 7 * 5 * row, 3 * row),
            kv.substr(7 * 3 * row));
}

TEST(Sequence, MustBeResetAfterAFailureInTheWork) {
  Sandbox box;
  Sequence sequence = prefilled(where_token_0_is_nan(box), {1});
  const std::vector<float> sound = sequence.logits();
  EXPECT_TRUE(refuses([&] { sequence.append({0}); }, {"not finite"}));
  EXPECT_TRUE(refuses([&] { sequence.save(box.path("state")); }, {"reset or restore"}));
  sequence.reset();
  sequence.append({1});
  EXPECT_EQ(sequence.logits(), sound);
}

TEST(Callback, MayMoveOrReplaceItsSequence) {
  const Model model = on_cpu(tiny_model);
  const std::vector<Token> expected = prefilled(model, {1, 2, 3}).generate(4);
  Sequence sequence = prefilled(model, {1, 2, 3});
  std::optional<Sequence> moved;
  const OnToken moves = [&](Token, std::string_view) {
    if (!moved) moved = std::exchange(sequence, model.start());
    return true;
  };
  EXPECT_EQ(sequence.generate(4, {}, moves), expected);
  EXPECT_EQ(moved->length(), 7);

  sequence.append({1, 2, 3});
  const OnToken replaces = [&](Token, std::string_view) {
    sequence = model.start();
    return true;
  };
  EXPECT_EQ(sequence.generate(4, {}, replaces), std::vector{expected.front()});
  EXPECT_EQ(sequence.length(), 0);
}

TEST(Capacity, ALargerOneIsAdvisedOnlyIfTheModelHasIt) {
  const Model model = on_cpu(tiny_model);
  Sequence sequence = prefilled(model, {1}, 2);
  const int most = model.info().max_positions;
  EXPECT_TRUE(refuses([&] { sequence.append(std::vector<Token>(most - 1)); }, {"a larger one"}));
  EXPECT_TRUE(refuses([&] { sequence.append(std::vector<Token>(most)); }, {"give fewer"}));
}

}  // namespace
}  // namespace deltatune
