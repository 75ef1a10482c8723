#include <future>

#include "runtime/serve/step_loop.hpp"
#include "tests/scheduler/steps.hpp"

namespace deltatune {
namespace {

/// Allows only the token after the last one. It waits at `gate` before the mask for token 12.
class Counting final : public Constraint {
 public:
  void fill_mask(std::uint32_t* mask, std::size_t /*words*/) override {
    if (next_ == 12 && gate.valid()) gate.wait();
    mask[next_ / 32] = 1U << next_ % 32;
  }

  void accept(Token token) override { next_ = token + 1; }

  std::future<void> gate;

 private:
  Token next_ = 10;
};

TEST(Constraints, ALateMaskHoldsUpNoOtherRequest) {
  FakeModel model;
  StepLoop loop(model.served(), {});
  std::promise<void> open;
  const auto counting = std::make_shared<Counting>();
  counting->gate = open.get_future();
  const Handle slow = loop.submit({1, 2}, {.max_tokens = 5, .constraint = counting});
  EXPECT_EQ(loop.submit({3}, {.max_tokens = 200})->wait().tokens, alone({3}, 200));
  EXPECT_EQ(loop.submit({4}, {.max_tokens = 2, .constraint = std::make_shared<Counting>()})->wait().tokens,
            (Tokens{10, 11}));
  EXPECT_FALSE(slow->wait_for({}));
  open.set_value();
  EXPECT_EQ(slow->wait().tokens, (Tokens{10, 11, 12, 13, 14}));
}

TEST(Constraints, AMaskThatLeavesNoTokenFailsItsRequest) {
  FakeModel model;
  StepLoop loop(model.served(), {});
  const CompletionOptions narrow{.decoding = {.allowed_tokens = {10, 11}},
                                 .constraint = std::make_shared<Counting>()};
  // The handles keep a pool thread from freeing an exception, in code that ThreadSanitizer cannot see.
  const auto narrowed = loop.submit({1}, narrow);
  EXPECT_THAT([&] { narrowed->wait(); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("leaves no token")));
  // The last word of the mask has bits past the last token.
  const auto request = loop.submit({1}, {.constraint = std::make_shared<Counting>()});
  EXPECT_THROW(request->wait(), Error);
}

TEST(Constraints, HoldThroughPreemption) {
  FakeModel model(FakeBackend::bytes_for(3, 9));
  StepLoop loop(model.served(), {}, SteppedBy::caller);
  std::vector<Handle> requests;
  for (const Token first : {1, 2, 3})
    requests.push_back(loop.submit({first}, {.max_tokens = 40, .constraint = std::make_shared<Counting>()}));
  while (loop.statistics().finished < 3) loop.step();
  EXPECT_GT(loop.statistics().preemptions, 0);
  Tokens expected;
  for (Token token = 10; token < 50; ++token) expected.push_back(token);
  for (const Handle& request : requests) EXPECT_EQ(request->wait().tokens, expected);
}

using CacheSalts = Steps;

TEST_F(CacheSalts, KeepPrefixesApart) {
  start({});
  const Tokens prompt(2000, 5);
  const auto ask = [&](const char* salt) { return add(prompt, {.max_tokens = 1, .cache_salt = salt}); };
  const Handle first = ask("a"), beside = ask("b");
  EXPECT_EQ(step(), (Sizes{2000, 2000})) << "neither waits for the other";
  finish();
  const Handle again = ask("a"), stranger = ask("");
  finish();
  EXPECT_EQ(beside->wait().cached_tokens, 0);
  EXPECT_EQ(again->wait().cached_tokens, 2000);
  EXPECT_EQ(stranger->wait().cached_tokens, 0);
}

}  // namespace
}  // namespace deltatune
