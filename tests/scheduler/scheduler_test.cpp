#include <gmock/gmock.h>

#include <future>
#include <latch>
#include <random>

#include "runtime/scheduler/step_loop.hpp"
#include "tests/scheduler/fake_backend.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

using Tokens = std::vector<Token>;
using Handle = std::shared_ptr<OutputQueue>;
using testing::ElementsAre;

constexpr int max_positions = 1 << 28;
constexpr int endless = max_positions / 2;

Tokens alone(const Tokens& prompt, std::size_t count, const Decoding& decoding = {}) {
  FakeBackend backend;
  const auto sequence = backend.start(max_positions, nullptr);
  sequence->append(prompt);
  Sampler sampler(decoding, prompt, FakeBackend::token_count);
  Tokens tokens;
  while (tokens.size() < count) {
    sampler.add_generated(tokens.emplace_back(sampler.draw(sequence->logits(), sequence->length()).token));
    sequence->append({&tokens.back(), 1});
  }
  return tokens;
}

/// Takes the steps itself, so that what each one holds is certain.
class Steps : public testing::Test {
 protected:
  using Sizes = std::vector<std::size_t>;

  void start(const SchedulerOptions& options) {
    batch.emplace(backend, options, max_positions);
    backend.before_append = [this](std::span<const Addition> additions) {
      for (const Addition& addition : additions) sizes.push_back(addition.ids.size());
    };
  }

  Handle add(const Tokens& prompt, const CompletionOptions& options) {
    auto output = std::make_shared<OutputQueue>(options.on_token);
    Orders order;
    order.push_back(
        {output, {lexicon, options, prompt}, prompt, static_cast<int>(prompt.size()) + options.max_tokens});
    batch->add(order);
    return output;
  }

  /// How many tokens each sequence got.
  Sizes step() {
    for (const Handle& output : batch->step()) output->deliver();
    return std::exchange(sizes, {});
  }

  void finish() {
    while (!batch->empty()) step();
    EXPECT_EQ(backend.taken, 0);
  }

  FakeBackend backend;
  const Lexicon lexicon{.token_count = FakeBackend::token_count};
  std::optional<Batch> batch;
  Sizes sizes;
};

TEST_F(Steps, ALongPromptGoesInSlicesWhileOthersJoinStreamAndLeave) {
  start({.prompt_tokens_per_step = 10});
  const Handle lengthy = add(Tokens(35, 1), {.max_tokens = 2});
  EXPECT_THAT(step(), ElementsAre(10));
  const Handle brief = add({1, 2, 3}, {.max_tokens = 2});
  const Handle third = add({4, 5, 6}, {.max_tokens = 1});
  EXPECT_THAT(step(), ElementsAre(3, 7)) << "the oldest keeps at least half";
  EXPECT_THAT(step(), ElementsAre(1, 3, 7));
  EXPECT_EQ(brief->wait().tokens, alone({1, 2, 3}, 2));
  EXPECT_EQ(third->wait().tokens, alone({4, 5, 6}, 1));
  EXPECT_THAT(step(), ElementsAre(10));
  finish();
  EXPECT_EQ(lengthy->wait().tokens, alone(Tokens(35, 1), 2));
}

TEST_F(Steps, RequestsShareOneDrawAndGreedyOnesNeedNone) {
  start({.max_sequences = 3});
  const Decoding sampled{.sampling = {.temperature = 1, .seed = 5}, .presence_penalty = 2};
  add({1}, {.max_tokens = 9});
  const Handle second = add({2}, {.max_tokens = 4, .decoding = sampled});
  add({3}, {.max_tokens = 4, .decoding = sampled});
  add({4}, {.max_tokens = 4});
  EXPECT_THAT(step(), ElementsAre(1, 1, 1));
  finish();
  EXPECT_EQ(backend.draw_calls, 4);
  EXPECT_EQ(second->wait().tokens, alone({2}, 4, sampled));
}

TEST_F(Steps, RequestsWaitForMemoryInTurnAndOneThatCannotFitFails) {
  start({});
  backend.room = 10;
  add({1, 1, 1, 1}, {.max_tokens = 2});
  const Handle waits = add({2, 2, 2}, {.max_tokens = 2});
  const Handle huge = add(Tokens(10, 3), {.max_tokens = 1});
  const Handle last = add({4}, {.max_tokens = 1});
  EXPECT_THAT(step(), ElementsAre(4));
  EXPECT_THAT(step(), ElementsAre(1));
  EXPECT_THAT(step(), ElementsAre(3));
  finish();
  EXPECT_EQ(waits->wait().tokens, alone({2, 2, 2}, 2));
  EXPECT_EQ(failure_of(ErrorKind::unavailable, [&] { huge->wait(); }), "the card is full");
  EXPECT_EQ(last->wait().tokens, alone({4}, 1));
}

TEST_F(Steps, CancellingAWaitingRequestEndsItAtOnceAndLetsTheNextIn) {
  start({});
  backend.room = 10;
  add({1}, {.max_tokens = 5});
  const Handle blocked = add({2}, {.max_tokens = 5});
  add({3, 3}, {.max_tokens = 1});
  EXPECT_THAT(step(), ElementsAre(1));
  blocked->cancel();
  EXPECT_EQ(blocked->wait().stop_reason, StopReason::cancelled);
  EXPECT_THAT(step(), ElementsAre(1, 2));
}

TEST_F(Steps, AnAppendThatLacksMemoryWaitsWhileOthersGoOn) {
  start({});
  backend.lacks_memory = [&](Ids ids) { return ids.size() == 3 || (ids.size() == 2 && backend.taken > 8); };
  add({1}, {.max_tokens = 3});
  const Handle waits = add({2, 2}, {.max_tokens = 2}), never = add({3, 3, 3}, {.max_tokens = 1});
  finish();
  EXPECT_EQ(waits->wait().tokens, alone({2, 2}, 2));
  EXPECT_THROW(never->wait(), OutOfMemory);
}

TEST_F(Steps, AFailureEndsOnlyItsOwnRequest) {
  start({});
  const Decoding sound{.sampling = {.temperature = 1}};
  const Decoding doomed{.sampling = {.temperature = 1, .seed = FakeBackend::seed_that_fails}};
  const Handle poisoned = add({1, FakeBackend::poison}, {}), undrawn = add({1}, {.decoding = doomed});
  const Handle thrower =
      add({1}, {.on_token = [](const GeneratedToken&) -> bool { throw std::range_error(""); }});
  const Handle bystander = add({1}, {.max_tokens = 5, .decoding = sound});
  finish();
  EXPECT_TRUE(refuses([&] { poisoned->wait(); }, {"not finite"}));
  EXPECT_EQ(failure_of(ErrorKind::unavailable, [&] { undrawn->wait(); }), "the draw failed");
  EXPECT_THROW(thrower->wait(), std::range_error);
  EXPECT_EQ(bystander->wait().tokens, alone({1}, 5, sound));
}

TEST_F(Steps, LaterRequestsOutliveAStepThatFailsWhole) {
  start({});
  backend.before_append = [](std::span<const Addition>) { throw unavailable("the launch failed"); };
  const Handle first = add({1}, {});
  step();
  backend.before_append = nullptr;
  const Handle second = add({1}, {.max_tokens = 3});
  finish();
  EXPECT_EQ(failure_of(ErrorKind::unavailable, [&] { first->wait(); }), "the launch failed");
  EXPECT_EQ(second->wait().tokens, alone({1}, 3));
}

class Threads : public testing::Test {
 protected:
  FakeBackend backend;
  Lexicon lexicon{.token_count = FakeBackend::token_count};
  std::optional<StepLoop> loop{std::in_place, backend, lexicon, max_positions, SchedulerOptions{8, 16}};
};

TEST_F(Threads, SayWhyARequestEnded) {
  const Tokens expected = alone({1, 2}, 4);
  lexicon.end_tokens = {expected[1]};
  const auto ending = [&](const CompletionOptions& options) {
    const Completion completion = loop->submit({1, 2}, options)->wait();
    EXPECT_TRUE(std::equal(completion.tokens.begin(), completion.tokens.end(), expected.begin()));
    return std::pair(completion.stop_reason, static_cast<int>(completion.tokens.size()));
  };
  EXPECT_EQ(ending({}), std::pair(StopReason::end_token, 2));
  EXPECT_EQ(ending({.max_tokens = 4, .ignore_end_tokens = true}), std::pair(StopReason::limit, 4));
  EXPECT_EQ(ending({.max_tokens = 0}), std::pair(StopReason::limit, 0));
  EXPECT_EQ(ending({.on_token = [](const GeneratedToken&) { return false; }}),
            std::pair(StopReason::callback, 1));
  loop.emplace(backend, lexicon, 4, SchedulerOptions());
  EXPECT_EQ(ending({.ignore_end_tokens = true}), std::pair(StopReason::capacity, 3));
}

TEST_F(Threads, StuckCallbacksHoldUpNeitherStepsNorOtherCallbacks) {
  constexpr int count = 20;  // More than run at once.
  std::latch all_stuck(count), go_on(1);
  std::vector<Handle> stuck;
  for (int i = 0; i < count; ++i) {
    const auto sticks = [&, first = true](const GeneratedToken&) mutable {
      if (std::exchange(first, false)) all_stuck.count_down();
      go_on.wait();
      return true;
    };
    stuck.push_back(loop->submit({i}, {.max_tokens = 5, .on_token = sticks}));
  }
  all_stuck.wait();
  Tokens streamed;
  const auto collect = [&](const GeneratedToken& next) { return streamed.push_back(next.token), true; };
  loop->submit({1}, {.max_tokens = 50, .on_token = collect})->wait();
  EXPECT_EQ(streamed, alone({1}, 50));

  stuck[0]->cancel();
  EXPECT_FALSE(stuck[0]->wait_for({})) << "its callback is still running";
  go_on.count_down();
  EXPECT_TRUE(stuck[0]->wait_for(std::chrono::milliseconds::max()));
  EXPECT_EQ(stuck[0]->wait().tokens, alone({0}, 1));
  for (int i = 1; i < count; ++i) EXPECT_EQ(stuck[i]->wait().tokens, alone({i}, 5));
}

TEST_F(Threads, ACallbackMaySubmitWaitAndCancelButNotWaitForItself) {
  std::promise<Handle> own;
  const auto callback = [&](const GeneratedToken&) {
    const Handle self = own.get_future().get();
    EXPECT_EQ(loop->submit({2}, {.max_tokens = 3})->wait().tokens, alone({2}, 3));
    EXPECT_TRUE(refuses([&] { self->wait(); }, {"its own request"}));
    self->cancel();
    return true;
  };
  const Handle request = loop->submit({1}, {.max_tokens = endless, .on_token = callback});
  own.set_value(request);
  EXPECT_EQ(request->wait().stop_reason, StopReason::cancelled);
}

TEST_F(Threads, MoreCallbacksThanThreadsMayWaitForOtherRequests) {
  const auto waits = [&](const GeneratedToken&) {
    const auto goes_on = [](const GeneratedToken&) { return true; };
    return loop->submit({2}, {.max_tokens = 3, .on_token = goes_on})->wait().tokens == alone({2}, 3);
  };
  std::vector<Handle> requests;
  while (requests.size() < 200) requests.push_back(loop->submit({1}, {.max_tokens = 2, .on_token = waits}));
  for (const Handle& request : requests) EXPECT_EQ(request->wait().tokens, alone({1}, 2));
}

TEST_F(Threads, StatisticsCountARequestFromItsArrival) {
  loop.emplace(backend, lexicon, max_positions, SchedulerOptions{.max_sequences = 2}, SteppedBy::caller);
  const auto load = [&] { return std::pair(loop->statistics().running, loop->statistics().waiting); };
  for (const int limit : {2, 9, 9}) loop->submit({limit}, {.max_tokens = limit});
  EXPECT_EQ(load(), std::pair(0, 3));
  loop->step();
  EXPECT_EQ(load(), std::pair(2, 1));
  for (int step = 0; step < 20; ++step) loop->step();
  EXPECT_EQ(load(), std::pair(0, 0));
}

TEST(CallbackPool, IsBoundedAndLetsIdleThreadsGo) {
  constexpr int most = 3;
  std::latch all_stuck(most), go_on(1);
  std::atomic<int> begun = 0;
  CallbackPool pool(most, std::chrono::milliseconds(1));
  Deliveries requests;
  while (requests.size() < 20) {
    requests.push_back(std::make_shared<OutputQueue>([&](const GeneratedToken&) {
      if (++begun <= most) all_stuck.count_down();
      go_on.wait();
      return true;
    }));
    ASSERT_TRUE(requests.back()->post({}, StopReason::limit));
  }
  pool.send(requests);
  all_stuck.wait();
  EXPECT_EQ(pool.thread_count(), most);
  requests.back()->cancel();
  EXPECT_TRUE(requests.back()->wait_for({})) << "cancelling needs no thread of the pool";
  go_on.count_down();
  for (const Handle& request : requests) request->wait();
  EXPECT_EQ(begun, 19);
  for (int tries = 0; tries < 5000 && pool.thread_count() > 1; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  EXPECT_EQ(pool.thread_count(), 1);
}

TEST_F(Threads, ACallbackMayDestroyTheScheduler) {
  std::latch submitted(1);
  const auto destroys = [&](const GeneratedToken&) {
    submitted.wait();
    loop.reset();
    return true;
  };
  std::vector<Handle> requests{loop->submit({1}, {.max_tokens = endless, .on_token = destroys})};
  while (requests.size() < 12) requests.push_back(loop->submit({2}, {.max_tokens = endless}));
  submitted.count_down();
  for (const Handle& request : requests) EXPECT_EQ(request->wait().stop_reason, StopReason::cancelled);
  EXPECT_EQ(backend.taken, 0);
}

TEST_F(Threads, TenThousandRequestsWithRandomCancelsLeakNothing) {
  constexpr int clients = 4, rounds = 50, requests_a_round = 50, limit = 8;
  backend.room = 120;
  const auto captured = std::make_shared<int>();
  std::atomic<int> cancelled = 0, whole = 0;
  const auto round = [&](std::mt19937& random) {
    std::vector<Tokens> prompts, streamed(requests_a_round);
    std::vector<Handle> requests;
    for (Tokens& stream : streamed) {
      const auto collect = [&stream, captured](const GeneratedToken& next) {
        return stream.push_back(next.token), true;
      };
      prompts.emplace_back(1 + random() % 30, static_cast<Token>(random() % FakeBackend::token_count));
      requests.push_back(loop->submit(prompts.back(), {.max_tokens = limit, .on_token = collect}));
    }
    for (int i = 0; i < requests_a_round; ++i) {
      if (random() % 2 == 0) requests[std::min<int>(i + random() % 8, requests_a_round - 1)]->cancel();
      const Completion completion = requests[i]->wait();
      const bool is_cut = completion.stop_reason == StopReason::cancelled;
      ++(is_cut ? cancelled : whole);
      EXPECT_EQ(completion.tokens, streamed[i]);
      EXPECT_EQ(completion.tokens, alone(prompts[i], is_cut ? completion.tokens.size() : limit));
    }
  };
  std::vector<std::jthread> threads(clients);
  for (int client = 0; client < clients; ++client) {
    threads[client] = std::jthread([&, client] {
      std::mt19937 random(client);
      for (int i = 0; i < rounds; ++i) round(random);
    });
  }
  threads.clear();
  EXPECT_GT(cancelled, 0);
  EXPECT_GT(whole, 0);
  EXPECT_EQ(captured.use_count(), 1) << "a callback outlived its request";
  EXPECT_EQ(loop->submit(Tokens(backend.room, 1), {.max_tokens = 1})->wait().tokens.size(), 1)
      << "it needs all";
  EXPECT_EQ(backend.taken, 0);
}

}  // namespace
}  // namespace deltatune
