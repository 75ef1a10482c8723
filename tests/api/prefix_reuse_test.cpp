#include <gmock/gmock.h>

#include <random>

#include "tests/api/on_each_device.hpp"

namespace deltatune {
namespace {

class PrefixReuse : public OnEachDevice {
 protected:
  int cached_tokens_of(Scheduler& scheduler, const std::vector<Token>& prompt) {
    const Completion completion = scheduler.submit(prompt, {.max_tokens = 3, .prompt_logits = true}).wait();
    EXPECT_TRUE(agree(completion.prompt_logits, prefilled(*model, prompt).logits()));
    return completion.cached_tokens;
  }

  static std::string history(const std::string& turns) {
    std::string system;
    for (int i = 0; i < 5; ++i) system += "Answer in as few words as you can. ";
    return R"([{"role": "system", "content": ")" + system + "\"}," + turns + "]";
  }

  [[nodiscard]] std::vector<Token> chat(const std::string& turns) const {
    return model->encode_chat(history(turns), Thinking::on);
  }
};

TEST_P(PrefixReuse, FindsTheTurnsOfAChatInPlainIds) {
  Scheduler scheduler(*model);
  const auto user = [](const std::string& text) { return R"({"role": "user", "content": ")" + text + "\"}"; };
  const std::vector<Token> first = chat(user("Hello"));
  const int reply_start = static_cast<int>(first.size() - model->encode("<think>\n").size());
  const int system_end =
      reply_start -
      static_cast<int>(model->encode("<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n").size());

  EXPECT_EQ(cached_tokens_of(scheduler, first), 0);
  EXPECT_GE(cached_tokens_of(scheduler, first), reply_start) << "regenerated";
  EXPECT_EQ(cached_tokens_of(scheduler, chat(user("Goodbye"))), system_end) << "edited, or another agent";
  EXPECT_EQ(cached_tokens_of(scheduler, chat(user("Hello") + R"(, {"role": "assistant", "content": "Hi"},)" +
                                             user("More"))),
            reply_start);
  EXPECT_EQ(Conversation(*model, history(user("Hello"))).reply_to("[]", {.max_tokens = 1}).cached_tokens,
            reply_start)
      << "whoever computed it";
}

TEST_P(PrefixReuse, RandomRequestsInASmallPoolGetTheLogitsOfColdRuns) {
  // A card's pages are ten times as long as the CPU's, and it keeps 128 MiB for the driver.
  const bool on_card = GetParam() != cpu;
  const int scale = on_card ? 10 : 1;
  LoadOptions options{.device = GetParam(), .profile = "none", .settings = {"slice_tokens=512"}};
  const MemoryInfo needs = Model(tiny_model, options).info().memory;
  const std::size_t room = 3 * needs.per_sequence + 260 * scale * needs.per_token;
  options.max_memory_mib =
      static_cast<int>(((needs.weights + needs.scratch + room) >> 20) + 1 + (on_card ? 128 + 33 : 0));
  Scheduler scheduler(Model(tiny_model, options), {.prompt_tokens_per_step = 100 * scale});

  std::mt19937 random(1);
  const auto below = [&](std::size_t bound) { return static_cast<int>(random() % bound); };
  std::vector<std::vector<Token>> chats(4);
  for (int round = 0; round < 5 * (on_card ? 4 : 1); ++round) {
    std::vector<RequestHandle> requests;
    for (std::vector<Token>& prompt : chats) {
      if (below(4) == 0) prompt = chats[below(chats.size())];
      if (below(4) == 0 || std::ssize(prompt) > 150 * scale) prompt.resize(below(prompt.size() / 2 + 1));
      for (int count = 1 + below(70 * scale); count > 0; --count) prompt.push_back(below(500));
      requests.push_back(scheduler.submit(
          prompt, {.max_tokens = 4 * scale, .ignore_end_tokens = true, .prompt_logits = true}));
    }
    requests[below(requests.size())].cancel();
    for (std::size_t i = 0; i < chats.size(); ++i) {
      const Completion completion = requests[i].wait();
      if (completion.stop_reason == StopReason::cancelled) continue;
      EXPECT_EQ(completion.stop_reason, StopReason::limit);
      EXPECT_TRUE(agree(completion.prompt_logits, prefilled(*model, chats[i]).logits())) << round << " " << i;
      chats[i].insert(chats[i].end(), completion.tokens.begin(), completion.tokens.end());
    }
  }
  const SchedulerStatistics totals = scheduler.statistics();
  EXPECT_GT(totals.cached_tokens, 0);
  EXPECT_LT(totals.tokens_in_prefix_cache, (totals.prompt_tokens - totals.cached_tokens) * 3 / 4)
      << "none was evicted";
}

INSTANTIATE_TEST_SUITE_P(Cpu, PrefixReuse, testing::Values(cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, PrefixReuse, testing::Values(0));

}  // namespace
}  // namespace deltatune
