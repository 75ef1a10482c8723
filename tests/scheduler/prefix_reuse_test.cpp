#include <random>

#include "tests/scheduler/steps.hpp"

namespace deltatune {
namespace {

using testing::Each;
using testing::ElementsAre;

class PrefixReuse : public Steps {};

TEST_F(PrefixReuse, GoesOnFromAReplyOrFromItsPrompt) {
  start({});
  const Tokens prompt(21, 1);
  const Completion first = run(prompt, 10);
  EXPECT_EQ(first.cached_tokens, 0);
  EXPECT_EQ(run(prompt + first.tokens + Tokens{2, 3}).cached_tokens, 30) << "all but the reply's last token";
  EXPECT_EQ(run(prompt + Tokens{4}).cached_tokens, 21);

  const std::size_t computed = model->backend.tokens_computed;
  EXPECT_EQ(run(prompt).cached_tokens, 21);
  EXPECT_EQ(model->backend.tokens_computed, computed) << "a checkpoint holds its logits";
  EXPECT_EQ(batch->statistics().cached_tokens, 72);
  EXPECT_EQ(batch->statistics().tokens_in_prefix_cache, 34);
}

TEST_F(PrefixReuse, KeepsACheckpointAtABranchOnceItHasBeenSeen) {
  start({});
  const Tokens shared(100, 1);
  EXPECT_EQ(run(shared + Tokens(20, 2)).cached_tokens, 0);
  EXPECT_EQ(run(shared + Tokens(20, 3)).cached_tokens, 0);
  EXPECT_EQ(run(shared + Tokens(20, 4)).cached_tokens, 100);
}

TEST_F(PrefixReuse, KeepsWhatADroppedStreamComputed) {
  start({.prompt_tokens_per_step = 30});
  const Tokens prompt(100, 1);
  const Handle dropped = add(prompt, {});
  step();
  step();
  dropped->cancel();
  EXPECT_EQ(run(prompt).cached_tokens, 60);
}

TEST_F(PrefixReuse, ComputesThePrefixOfRequestsThatArriveTogetherOnce) {
  start({.prompt_tokens_per_step = 128});
  const Tokens shared(300, 1);
  std::vector<Handle> requests;
  for (const Token own : {2, 3, 4, 5}) requests.push_back(add(shared + Tokens(10, own), {.max_tokens = 1}));
  const Handle stranger = add({6}, {.max_tokens = 1});
  EXPECT_THAT(step(), ElementsAre(1, 127)) << "those that wait for the prefix hold up nobody";
  finish();
  EXPECT_EQ(model->backend.tokens_computed, 300 + 4 * 10 + 1);
  EXPECT_EQ(requests[3]->wait().cached_tokens, 300);
  EXPECT_EQ(requests[3]->wait().tokens, alone(shared + Tokens(10, 5), 1));
}

TEST_F(PrefixReuse, AppendsToAGrowingChatInPlace) {
  start({});
  Tokens chat;
  for (int turn = 0; turn < 12; ++turn) {
    chat = chat + Tokens(13, turn);
    chat = chat + run(chat, 6).tokens;
  }
  EXPECT_EQ(model->backend.pool().pages().blocks_in_use,
            FakeBackend::layout().pages_for(static_cast<int>(chat.size()) - 1));
}

TEST_F(PrefixReuse, KeepsNoPageForATurnWhoseReplyWasDropped) {
  start({}, HostMemory::unlimited, {1, HostMemory::unlimited});
  Tokens chat;
  for (int turn = 0; turn < 20; ++turn) {
    chat = chat + Tokens(21, turn);
    EXPECT_EQ(run(chat, 3).cached_tokens, 21 * turn);
  }
  EXPECT_GT(model->prefixes.usage().spilled, 10);
  EXPECT_EQ(model->backend.pool().pages().blocks_in_use, FakeBackend::layout().pages_for(21 * 20 + 2));
}

TEST_F(PrefixReuse, EvictsTheLeastRecentlyUsedAndKeepsToItsLimit) {
  start({}, HostMemory::unlimited, {FakeBackend::bytes_for(3, 30), 0});
  for (const Token text : {1, 2, 3, 1, 4}) run(Tokens(80, text));
  std::vector<int> cached;
  for (const Token text : {1, 2, 3, 4}) cached.push_back(model->prefixes.cached_length(Tokens(80, text)));
  EXPECT_THAT(cached, ElementsAre(80, 0, 80, 80));

  run(Tokens(800, 5));
  EXPECT_EQ(model->prefixes.usage().tokens, 800) << "the latest stays, whatever its size";
}

TEST_F(PrefixReuse, SpillsTheStatesOfALongChatToBoundedHostMemory) {
  start({}, HostMemory::unlimited, {1, FakeBackend::bytes_for(4, 0)});
  Tokens chat;
  for (int turn = 0; turn < 10; ++turn) {
    chat = chat + Tokens(40, turn);
    run(chat);
  }
  const PrefixCache::Usage usage = model->prefixes.usage();
  EXPECT_EQ(usage.spilled, 4);
  EXPECT_EQ(model->backend.pool().states().blocks_in_use, 3);
  chat.resize(170);
  EXPECT_EQ(run(chat).cached_tokens, 160) << "an edit of the fifth turn";
}

TEST_F(PrefixReuse, EightShortRequestsRunTogetherInTheRoomOfOneContext) {
  constexpr int context = 256;
  start({}, FakeBackend::bytes_for(1, context / FakeBackend::page_tokens));
  for (Token own = 0; own < 8; ++own) add({own, own}, {.max_tokens = context});
  EXPECT_THAT(step(), testing::AllOf(testing::SizeIs(8), Each(2)));
  for (int i = 0; i < 12; ++i) EXPECT_THAT(step(), testing::SizeIs(8));
}

/// Clients that continue, edit, regenerate, fork and cancel, in a pool that holds a few of their chats.
class RandomTraffic : public Steps {
 protected:
  struct Sent {
    Tokens prompt;
    Decoding decoding;
    Handle request;
  };

  int below(std::size_t bound) { return static_cast<int>(random() % bound); }

  Tokens next_prompt() {
    Tokens prompt = histories[below(histories.size())];
    if (below(3) == 0 || prompt.size() > 250) prompt.resize(below(prompt.size() + 1) / (1 + below(2)));
    if (!prompt.empty() && below(5) == 0) return prompt;
    for (int count = 1 + below(below(2) == 0 ? 6 : 90); count > 0; --count) prompt.push_back(below(4));
    return prompt;
  }

  void send() {
    const Tokens prompt = next_prompt();
    const Decoding decoding{.sampling = {.temperature = static_cast<float>(below(2)), .seed = random()}};
    sent.push_back({prompt, decoding,
                    add(prompt, {.max_tokens = below(40), .decoding = decoding, .prompt_logits = true})});
    histories[below(histories.size())] = prompt;
  }

  /// A Sequence and its fork take from the same pool, and cannot be evicted.
  void fork_and_append() {
    forks.clear();
    const Tokens start(1 + below(12), 7), more(1 + below(5), 8);
    try {
      forks.push_back(model->backend.start(20, nullptr));
      forks[0]->append(start);
      forks.push_back(forks[0]->fork(20));
    } catch (const OutOfMemory&) {
      return;
    }
    forks[0]->append(Tokens{9});
    forks[1]->append(more);
    EXPECT_EQ(forks[0]->logits(), cold_run(start + Tokens{9}, 0).prompt_logits);
    EXPECT_EQ(forks[1]->logits(), cold_run(start + more, 0).prompt_logits);
  }

  bool check_if_ended(const Sent& one) {
    if (!one.request->wait_for({})) return false;
    const Completion completion = one.request->wait();
    const Completion expected = cold_run(one.prompt, completion.tokens.size(), one.decoding);
    EXPECT_EQ(completion.tokens, expected.tokens);
    if (completion.stop_reason != StopReason::cancelled) {
      EXPECT_EQ(completion.stop_reason, StopReason::limit);
      EXPECT_EQ(completion.prompt_logits, expected.prompt_logits);
    }
    histories[below(histories.size())] = one.prompt + completion.tokens;
    return true;
  }

  std::mt19937 random;
  std::vector<Tokens> histories;
  std::list<Sent> sent;
  std::vector<std::unique_ptr<SequenceState>> forks;
};

TEST_F(RandomTraffic, GetsTheLogitsOfColdRunsAndLeaksNoPage) {
  std::int64_t preemptions = 0, cached = 0;
  std::size_t most_spilled = 0;
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    random.seed(seed);
    histories.assign(4, {});
    start({.max_sequences = 2 + below(8), .prompt_tokens_per_step = 16 << below(4)},
          FakeBackend::bytes_for(4, 56 + below(60)),
          {FakeBackend::bytes_for(4, 20 + below(100)), FakeBackend::bytes_for(below(6), 0)});
    for (int round = 0; round < 600 || !sent.empty(); ++round) {
      if (round < 600 && sent.size() < 10 && below(3) == 0) send();
      if (!sent.empty() && below(25) == 0) std::next(sent.begin(), below(sent.size()))->request->cancel();
      if (below(40) == 0) fork_and_append();
      if (below(30) == 0) model->prefixes.evict();
      step();
      sent.remove_if([&](const Sent& one) { return check_if_ended(one); });
      most_spilled = std::max(most_spilled, model->prefixes.usage().spilled);
    }
    finish();
    forks.clear();
    preemptions += batch->statistics().preemptions;
    cached += batch->statistics().cached_tokens;
    EXPECT_EQ(model->backend.pool().pages().blocks_in_use, model->prefixes.usage().pages);
    EXPECT_EQ(model->bytes_leaked(), 0);
    EXPECT_EQ(model->prefixes.usage().tokens, 0);
  }
  EXPECT_GT(preemptions, 10);
  EXPECT_GT(cached, 1000);
  EXPECT_GT(most_spilled, 0);
}

}  // namespace
}  // namespace deltatune
