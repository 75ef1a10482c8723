// What a model takes of a card. No kernel runs on the fake one, so every reply repeats one word.
#include <gmock/gmock.h>

#include "cli/plan/plan.hpp"
#include "runtime/support/json.hpp"
#include "tests/api/models.hpp"
#include "tests/cuda/fake/card.hpp"
#include "tests/harness/failure.hpp"
#include "tests/harness/variable.hpp"

namespace deltatune {
namespace {

constexpr std::size_t mib = 1 << 20;

class FakeCardMemory : public testing::Test {
 protected:
  void SetUp() override {
    fake::card() = {.sm = 86, .shared_bytes = 99 << 10, .memory_bytes = 240 * mib, .multiplies = false};
    const auto word = static_cast<std::uint32_t>(on_cpu(tiny_model).encode(" the").at(0));
    fake::card().downloaded_word = std::uint64_t{1} << 63 | ~word;
  }

  void TearDown() override { EXPECT_EQ(fake::card().bytes_in_use, 0); }

  static Model load(int max_memory_mib = 0) {
    return Model(tiny_model,
                 {.profile = "none", .settings = {"slice_tokens=256"}, .max_memory_mib = max_memory_mib});
  }

  /// As the refusal of a longer one says.
  static int longest_sequence(const Model& model) {
    const std::string refusal = failure_of(
        ErrorKind::unavailable, [&] { return model.start({.capacity = model.info().max_positions}); });
    const int longest = std::stoi(refusal.substr(refusal.find("up to ") + 6));
    EXPECT_EQ(model.start({.capacity = longest}).capacity(), longest);
    return longest;
  }

  static void expect_the_plan_to_hold(const std::string& path, bool has_host_weights) {
    constexpr int bound = 200;
    const Json plans = Json::parse(report_plan({path, bound, 86, {"slice_tokens=64"}, true}));
    for (const std::string bits : {"16", "8"}) {
      SCOPED_TRACE(bits + " bits");
      const Json& plan = plans.at("kv" + bits);
      const Model model(
          path,
          {.profile = "none", .settings = {"slice_tokens=64", "kv_bits=" + bits}, .max_memory_mib = bound});
      const MemoryInfo& memory = model.info().memory;
      EXPECT_EQ(plan.at("weights"), memory.weights);
      EXPECT_EQ(plan.at("host_weights") > 0, has_host_weights);
      EXPECT_EQ(plan.at("scratch"), memory.scratch);
      EXPECT_EQ(plan.at("per_sequence"), memory.per_sequence);
      EXPECT_EQ(plan.at("per_token"), memory.per_token);

      const int longest = plan.at("longest_context");
      EXPECT_EQ(longest, longest_sequence(model));
      Sequence sequence = model.start({.capacity = longest});
      sequence.append(std::vector(longest, 1));
    }
  }

  const ScopedVariable cache{"XDG_CACHE_HOME", DELTATUNE_TEST_CACHE};
};

TEST_F(FakeCardMemory, CountsTheExpertsOnTheCard) {
  const std::string path = DELTATUNE_TEST_DATA "/tiny-moe";
  const Model model(path, {.profile = "none", .settings = {"slice_tokens=64"}, .draft = "off"});
  const ExpertStatistics placed = Scheduler(model).statistics().experts;
  EXPECT_EQ(placed.experts, 4 * 17);
  EXPECT_EQ(placed.on_card, 4 * 17);
  EXPECT_EQ(Model(path, {.profile = "none", .settings = {"slice_tokens=64"}, .draft = "mtp:1"})
                .expert_statistics()
                .experts,
            5 * 17);
}

TEST_F(FakeCardMemory, AGrowingChatGetsAsLongAsASequenceAndKeepsItsPrefix) {
  const Model model = load();
  const int longest = longest_sequence(model);
  std::string text = "the";
  for (int i = 0; i < longest / 100; ++i) text += " the";

  const auto opening = std::ssize(model.encode("<think>\n\n</think>\n\n"));
  Conversation chat(model);
  const ReplyOptions options{.max_tokens = 20, .thinking = Thinking::off, .decoding = Decoding()};
  for (Reply last; last.prompt_tokens < longest * 0.97;) {
    const Reply reply = chat.say(text, options);
    ASSERT_EQ(reply.stop_reason, StopReason::limit);
    // Nearer the end, checkpoints give way to pages.
    if (reply.prompt_tokens < longest * 0.9) {
      ASSERT_GE(reply.cached_tokens, last.prompt_tokens - opening);
    }
    last = reply;
  }
  EXPECT_EQ(model.start({.capacity = longest}).capacity(), longest) << "cached prefixes give way";
}

TEST_F(FakeCardMemory, EightRequestsForTheWholeContextRunTogether) {
  const Model model = load();
  const int longest = longest_sequence(model);
  Scheduler scheduler(model);
  std::vector<RequestHandle> requests;
  while (requests.size() < 8)
    requests.push_back(scheduler.submit({static_cast<Token>(requests.size())}, {.max_tokens = longest}));
  int running = 0;
  while (running < 8 && !requests.front().wait_for(std::chrono::milliseconds(1)))
    running = scheduler.statistics().running;
  EXPECT_EQ(running, 8);
}

TEST_F(FakeCardMemory, TheBoundCoversAllThatAModelTakes) {
  const int on_a_card_of_that_size = longest_sequence(load());
  fake::card().memory_bytes = 4096 * mib;
  fake::card().peak_bytes = 0;
  const Model model = load(240);
  EXPECT_EQ(longest_sequence(model), on_a_card_of_that_size);
  Scheduler scheduler(model);
  for (Token own = 0; own < 6; ++own)
    scheduler.submit(std::vector(on_a_card_of_that_size / 2, own), {.max_tokens = 2}).wait();
  EXPECT_LE(fake::card().peak_bytes, 240 * mib);
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [] { return load(100); }),
              testing::HasSubstr("not enough GPU memory"));
}

TEST_F(FakeCardMemory, ThePlanIsWhatFits) { expect_the_plan_to_hold(tiny_model, false); }
TEST_F(FakeCardMemory, SlowThePlanIsWhatFitsWithTheEmbeddingOnTheHost) {
  expect_the_plan_to_hold(DELTATUNE_TEST_DATA "/tiny-gguf/grouped-Q4_K_M.gguf", true);
}

TEST_F(FakeCardMemory, AnIntegratedCardCountsThePageCacheAsFree) {
  fake::card().page_cache_bytes = 200 * mib;
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [] { return load(); }),
              testing::HasSubstr("not enough GPU memory"));
  fake::card().is_integrated = true;
  EXPECT_GT(longest_sequence(load()), 1000);
}

}  // namespace
}  // namespace deltatune
