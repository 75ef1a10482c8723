#include <cmath>

#include "tests/api/on_each_device.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

using Lists = std::vector<std::vector<Token>>;

class ManyAtOnce : public OnEachDevice {
 protected:
  const std::vector<Token>& text = cases.back().ids;
  const Lists ragged{part(text, 400, 401), part(text, 10, 12), part(text, 20, 84), part(text, 500, 565)};
};

TEST_P(ManyAtOnce, AppendGivesEachWhatItGetsAlone) {
  std::vector<Sequence> sequences;
  Lists rests;
  for (const ExpectedCase& each : std::span(cases).first(7)) {
    const int size = static_cast<int>(each.ids.size()), split = sequences.size() % 2 == 0 ? 0 : size - 1;
    Sequence& sequence = sequences.emplace_back(model->start({.capacity = size}));
    if (split > 0) sequence.append(part(each.ids, 0, split));
    rests.push_back(part(each.ids, split, size));
  }
  std::vector<Sequence*> all;
  all.reserve(sequences.size());
  for (Sequence& sequence : sequences) all.push_back(&sequence);
  model->append_each(all, rests);
  for (std::size_t i = 0; i < all.size(); ++i)
    EXPECT_TRUE(agree(all[i]->logits(), cases[i].last_logits)) << i;
}

TEST_P(ManyAtOnce, ARefusedAppendChangesNone) {
  Sequence first = model->start({.capacity = 2}), second = first.fork(), foreign = on_cpu(odd_model).start();
  const auto refused = [&](Sequence* other, const std::vector<Token>& tokens, std::string_view cause) {
    return refuses([&] { model->append_each({&first, other}, {{1}, tokens}); }, {"sequences[1]", cause});
  };
  EXPECT_TRUE(refused(&second, {}, "empty"));
  EXPECT_TRUE(refused(&second, {1024}, "1024"));
  EXPECT_TRUE(refused(&second, {1, 2, 3}, "capacity of 2"));
  EXPECT_TRUE(refused(&first, {1}, "twice"));
  EXPECT_TRUE(refused(&foreign, {1}, "another model"));
  EXPECT_TRUE(refused(nullptr, {1}, "null"));
  EXPECT_TRUE(refuses([&] { model->append_each({&first}, {}); }, {"one list for each"}));
  model->append_each({}, {});
  EXPECT_EQ(first.length() + second.length(), 0);
}

TEST_P(ManyAtOnce, CandidatesScoreAsOnForksAndLeaveThePrefix) {
  const Sequence prefix = prefilled(*model, part(text, 0, 330), 330);
  const std::vector<float> logits = prefix.logits();
  const std::vector<std::vector<float>> scores = prefix.score_candidates(ragged);
  ASSERT_EQ(scores.size(), ragged.size());
  for (std::size_t i = 0; i < ragged.size(); ++i) {
    EXPECT_TRUE(agree(scores[i], prefix.fork_with_capacity(400).score(ragged[i]))) << i;
  }
  EXPECT_EQ(prefix.length(), 330);
  EXPECT_EQ(prefix.logits(), logits);

  EXPECT_TRUE(std::isnan(model->start().score_candidates({{1, 2}}).at(0).at(0)));
  EXPECT_TRUE(prefix.score_candidates({}).empty());
  EXPECT_TRUE(refuses([&] { (void)prefix.score_candidates({{1}, {}}); }, {"candidates[1]", "empty"}));
  const std::vector<Token> too_long(model->info().max_positions - 329);
  EXPECT_TRUE(refuses([&] { (void)prefix.score_candidates({too_long}); }, {"candidates[0]", "262144"}));
}

TEST_P(ManyAtOnce, EmbeddingsAreHiddenStates) {
  const auto last = model->embed(ragged), mean = model->embed(ragged, Pooling::mean);
  for (std::size_t i = 0; i < ragged.size(); ++i) {
    Sequence sequence = model->start({.capacity = 65});
    std::vector<float> wanted(model->info().hidden_size);
    for (const Token token : ragged[i]) {
      sequence.append({token});
      const std::vector<float> hidden = sequence.hidden();
      for (std::size_t j = 0; j < wanted.size(); ++j) wanted[j] += hidden[j] / ragged[i].size();
    }
    EXPECT_TRUE(agree(last.at(i), sequence.hidden())) << i;
    EXPECT_TRUE(agree(mean.at(i), wanted)) << i;
  }
  EXPECT_TRUE(model->embed({}).empty());
  EXPECT_TRUE(refuses([&] { (void)model->embed({{1}, {-1}}); }, {"texts[1]", "-1"}));
}

TEST_P(ManyAtOnce, ForksOfForksGrowAndOutliveTheirParents) {
  Sequence sequence = prefilled(*model, part(text, 0, 330), 330);
  EXPECT_TRUE(refuses([&] { (void)sequence.fork_with_capacity(329); }, {"329", "330 to 262144"}));
  EXPECT_TRUE(refuses([&] { sequence.set_capacity(262145); }, {"262145"}));
  sequence = sequence.fork_with_capacity(340);
  sequence.append(part(text, 330, 340));
  Sequence twin = sequence.fork_with_capacity(350);
  sequence.set_capacity(5000);
  model->append_each({&sequence, &twin}, {part(text, 340, 350), part(text, 340, 350)});
  sequence.set_capacity(350);
  EXPECT_EQ(sequence.capacity(), 350);
  const std::vector<float> wanted = prefilled(*model, part(text, 0, 350)).logits();
  EXPECT_TRUE(agree(sequence.logits(), wanted));
  EXPECT_TRUE(agree(twin.logits(), wanted));
}

INSTANTIATE_TEST_SUITE_P(Cpu, ManyAtOnce, testing::Values(cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, ManyAtOnce, testing::Values(0));

TEST(AppendEach, OneFailureLeavesTheOthersAppended) {
  Sandbox box;
  const Model model = where_token_0_is_nan(box);
  Sequence failing = model.start(), sound = model.start();
  EXPECT_TRUE(refuses(
      [&] {
        model.append_each({&failing, &sound}, {{0}, {1}});
      },
      {"sequences[0]", "not finite"}));
  EXPECT_FALSE(failing.intact());
  EXPECT_EQ(sound.logits(), prefilled(model, {1}).logits());
  EXPECT_TRUE(refuses([&] { (void)sound.score_candidates({{0}}); }, {"not finite"}));
  EXPECT_TRUE(sound.intact());
}

}  // namespace
}  // namespace deltatune
