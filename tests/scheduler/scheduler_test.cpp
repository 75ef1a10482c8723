#include <gmock/gmock.h>

#include <future>
#include <latch>
#include <random>

#include "runtime/serve/step_loop.hpp"
#include "tests/scheduler/steps.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

using testing::ElementsAre;

constexpr int endless = 1 << 27;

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

TEST_F(Steps, NoMoreRunThanThereArePlacesAndAllSampleInThePass) {
  start({.max_sequences = 3});
  const Decoding sampled{.sampling = {.temperature = 1, .seed = 5}, .presence_penalty = 2};
  add({1}, {.max_tokens = 9});
  const Handle second = add({2}, {.max_tokens = 4, .decoding = sampled});
  add({3}, {.max_tokens = 4, .decoding = sampled});
  add({4}, {.max_tokens = 4});
  for (int i = 0; i < 4; ++i) EXPECT_THAT(step(), ElementsAre(1, 1, 1));
  EXPECT_EQ(second->wait().tokens, alone({2}, 4, sampled));
}

TEST_F(Steps, RequestsWaitForMemoryInTurnAndOneThatCannotFitFails) {
  start({}, FakeBackend::bytes_for(1, 2));
  add({1, 1, 1, 1}, {.max_tokens = 2});
  const Handle waits = add({2, 2, 2}, {.max_tokens = 2});
  const Handle huge = add(Tokens(17, 3), {.max_tokens = 1});
  const Handle last = add({4}, {.max_tokens = 1});
  EXPECT_THAT(step(), ElementsAre(4));
  EXPECT_THAT(step(), ElementsAre(1));
  EXPECT_THAT(step(), ElementsAre(3));
  finish();
  EXPECT_EQ(waits->wait().tokens, alone({2, 2, 2}, 2));
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { huge->wait(); }),
              testing::HasSubstr("not enough memory"));
  EXPECT_EQ(last->wait().tokens, alone({4}, 1));
}

TEST_F(Steps, CancellingAWaitingRequestEndsItAtOnceAndLetsTheNextIn) {
  start({}, FakeBackend::bytes_for(2, 2));
  add({1}, {.max_tokens = 5});
  const Handle blocked = add(Tokens(9, 2), {.max_tokens = 5});
  add({3, 3}, {.max_tokens = 1});
  EXPECT_THAT(step(), ElementsAre(1));
  blocked->cancel();
  EXPECT_EQ(blocked->wait().stop_reason, StopReason::cancelled);
  EXPECT_THAT(step(), ElementsAre(1, 2));
}

TEST_F(Steps, TheYoungestIsPreemptedWhenMemoryRunsOutAndResumesLater) {
  start({}, FakeBackend::bytes_for(2, 6));
  const Decoding sampled{.sampling = {.temperature = 2, .seed = 1}, .frequency_penalty = 1};
  const Handle older = add({1}, {.max_tokens = 40}),
               younger = add({2}, {.max_tokens = 40, .decoding = sampled});
  while (!older->is_closed()) step();
  EXPECT_FALSE(younger->is_closed());
  finish();
  EXPECT_EQ(older->wait().tokens, alone({1}, 40));
  EXPECT_EQ(younger->wait().tokens, alone({2}, 40, sampled));
  const SchedulerStatistics totals = batch->statistics();
  EXPECT_EQ(totals.preemptions, 1);
  EXPECT_EQ(totals.finished, 2);
  EXPECT_EQ(totals.prompt_tokens, 2);
  EXPECT_EQ(totals.generated_tokens, 80);
}

TEST_F(Steps, ARequestThatFillsTheMemoryAloneStopsAtItsCapacity) {
  start({}, FakeBackend::bytes_for(1, 3));
  const Completion completion = run({1, 2}, endless);
  EXPECT_EQ(completion.stop_reason, StopReason::capacity);
  EXPECT_EQ(completion.tokens.size(), 3 * FakeBackend::page_tokens - 1);
}

TEST_F(Steps, AFailureEndsOnlyItsOwnRequest) {
  start({});
  const Decoding sound{.sampling = {.temperature = 1}};
  const Handle poisoned = add({1, FakeBackend::poison}, {});
  const Handle thrower =
      add({1}, {.on_token = [](const GeneratedToken&) -> bool { throw std::range_error(""); }});
  const Handle bystander = add({1}, {.max_tokens = 5, .decoding = sound});
  finish();
  EXPECT_TRUE(refuses([&] { poisoned->wait(); }, {"not finite"}));
  EXPECT_LT(model->prefixes.cached_length(Tokens{1, FakeBackend::poison}), 2);
  EXPECT_THROW(thrower->wait(), std::range_error);
  EXPECT_EQ(bystander->wait().tokens, alone({1}, 5, sound));
}

TEST_F(Steps, LaterRequestsOutliveAStepThatFailsWhole) {
  start({});
  model->backend.before_run = [](std::span<const BatchEntry>) { throw unavailable("the launch failed"); };
  const Handle first = add({1}, {});
  step();
  model->backend.before_run = nullptr;
  const Handle second = add({1}, {.max_tokens = 3});
  finish();
  EXPECT_EQ(failure_of(ErrorKind::unavailable, [&] { first->wait(); }), "the launch failed");
  EXPECT_EQ(second->wait().tokens, alone({1}, 3));
}

class Threads : public testing::Test {
 protected:
  FakeModel model, small{FakeBackend::bytes_for(5, 16)};
  std::optional<StepLoop> loop{std::in_place, model.served(), SchedulerOptions{8, 16}};
};

TEST_F(Threads, SayWhyARequestEnded) {
  const Tokens expected = alone({1, 2}, 4);
  model.vocab.end_tokens = {expected[1]};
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
  loop.emplace(model.served(4), SchedulerOptions());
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
  loop.emplace(model.served(), SchedulerOptions{.max_sequences = 2}, SteppedBy::caller);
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
  std::vector<Handle> requests;
  while (requests.size() < 20) {
    requests.push_back(std::make_shared<OutputQueue>([&](const GeneratedToken&) {
      if (++begun <= most) all_stuck.count_down();
      go_on.wait();
      return true;
    }));
    ASSERT_TRUE(requests.back()->post({}, StopReason::limit, {}));
  }
  pool.send({requests.begin(), requests.end()});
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
  EXPECT_EQ(model.bytes_leaked(), 0);
}

TEST_F(Threads, TenThousandRequestsWithRandomCancelsLeakNothing) {
  constexpr int clients = 4, rounds = 50, requests_a_round = 50, limit = 8;
  loop.emplace(small.served(), SchedulerOptions{8, 16});
  const auto captured = std::make_shared<int>();
  std::atomic<int> cancelled = 0, whole = 0;
  const auto round = [&](std::mt19937& random) {
    std::vector<Tokens> prompts, streamed(requests_a_round);
    std::vector<Handle> requests;
    for (Tokens& stream : streamed) {
      const auto collect = [&stream, captured](const GeneratedToken& next) {
        return stream.push_back(next.token), true;
      };
      prompts.emplace_back(1 + random() % 30, static_cast<Token>(random() % FakeBackend::tokens));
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
  EXPECT_EQ(loop->submit(Tokens(160, 1), {.max_tokens = 1})->wait().tokens.size(), 1)
      << "it needs nearly all";
  EXPECT_EQ(small.bytes_leaked(), 0);
}

}  // namespace
}  // namespace deltatune
