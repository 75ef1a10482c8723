#include <gmock/gmock.h>

#include "runtime/engine/memory_budget.hpp"
#include "runtime/engine/weights.hpp"
#include "tests/engine/engine_test.hpp"
#include "tests/harness/failure.hpp"

namespace deltatune {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

constexpr std::size_t mib = 1 << 20;

/// The tiny model on a card of this size.
struct SmallCard {
  explicit SmallCard(std::size_t memory) : device(open_simulator(61, memory)) {}

  Checkpoint checkpoint = open_checkpoint(DELTATUNE_TEST_DATA "/tiny-model");
  std::unique_ptr<Device> device;
  std::unique_ptr<Backend> engine = make_engine(*device, upload_weights(*device, checkpoint),
                                                {checkpoint.shape, device->info().target}, {});
};

TEST(SmallCards, GetShorterSlicesAsTheirSequencesGrow) {
  const MemoryNeeds roomy = SmallCard(4096 * mib).engine->memory();
  const SmallCard card(headroom + roomy.weights + roomy.scratch + 2 * mib);
  const auto first = card.engine->start(16, nullptr);
  EXPECT_EQ(card.engine->memory().scratch, roomy.scratch);

  const auto second = card.engine->start(static_cast<int>(4 * mib / roomy.per_token), nullptr);
  EXPECT_LT(card.engine->memory().scratch, roomy.scratch);

  const ExpectedCase example = expected_cases(DELTATUNE_TEST_DATA "/tiny-model").at(1);
  for (SequenceState* sequence : {first.get(), second.get()}) {
    sequence->append(example.ids);
    EXPECT_LE(relative_distance(sequence->logits(), example.last_logits), 0.005);
  }
}

TEST(SmallCards, ReuseFreedPagesAndGiveThemUpForStates) {
  const SmallCard card(headroom + 64 * mib);
  const MemoryNeeds needs = card.engine->memory();
  const int most =
      static_cast<int>((card.device->free_memory() - headroom - needs.per_sequence) / needs.per_token);
  static_cast<void>(card.engine->start(1000, nullptr));
  const std::size_t free_after_one = card.device->free_memory();
  for (int capacity = 1000; capacity > 900; --capacity)
    static_cast<void>(card.engine->start(capacity, nullptr));
  EXPECT_EQ(card.device->free_memory(), free_after_one);

  static_cast<void>(card.engine->start(most, nullptr));
  std::vector<std::unique_ptr<SequenceState>> empty(
      most * needs.per_token / card.engine->pool().layout().state_bytes() - 4);
  for (auto& sequence : empty) sequence = card.engine->start(0, nullptr);
  EXPECT_EQ(card.engine->memory().scratch, needs.scratch);
}

TEST(SmallCards, SayHowLongASequenceWouldFit) {
  const SmallCard card(headroom + 64 * mib);
  const std::string refusal =
      failure_of(ErrorKind::unavailable, [&] { return card.engine->start(1 << 18, nullptr); });
  ASSERT_THAT(refusal, ContainsRegex("a sequence of 262144 tokens .* up to [0-9]+ tokens would fit, or "
                                     "[0-9]+ with the setting kv_bits=8"));
  const int longest = std::stoi(refusal.substr(refusal.find("up to ") + 6));
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { return card.engine->start(longest + 1024, nullptr); }),
              HasSubstr("not enough"));
  EXPECT_NE(card.engine->start(longest, nullptr), nullptr);
}

TEST(SmallCards, KeepAnUntiedEmbeddingOnTheHost) {
  const Checkpoint checkpoint = open_checkpoint(DELTATUNE_TEST_DATA "/tiny-gguf/grouped-Q4_K_M.gguf");
  const auto run_on = [&](std::size_t memory) {
    const auto card = open_simulator(61, memory);
    const auto weights = upload_weights(*card, checkpoint);
    EXPECT_EQ(memory - card->free_memory(), weights->bytes);
    const auto engine =
        make_engine(*card, weights, {checkpoint.shape, card->info().target}, {.slice_limit = 64});
    const auto sequence = engine->start(8, nullptr);
    sequence->append(prompt(1));
    return std::pair(engine->memory().weights, sequence->logits());
  };
  const auto [all_weights, expected] = run_on(4096 * mib);
  const auto [weights, logits] = run_on(headroom + 64 * mib);
  const ModelShape& shape = checkpoint.shape;
  EXPECT_EQ(all_weights - weights,
            embedding_storage(shape).bytes(kernels::i64{shape.vocabulary} * shape.hidden));
  EXPECT_EQ(logits, expected);
  EXPECT_FALSE(placement_for(read_shape(DELTATUNE_TEST_DATA "/tiny-model"), 0).embedding_on_host)
      << "it is the head too";
}

TEST(SmallCards, RefuseLargeWeightsBeforeReadingThem) {
  const auto card = open_simulator(86, 8192 * mib);
  const auto refusal = [&](const char* size) {
    return failure_of(ErrorKind::unavailable, [&] {
      require_room(*card, {released_shape(size).value(), card->info().target});
    });
  };
  EXPECT_THAT(refusal("9B:Q4_K_M"), HasSubstr("no error"));
  EXPECT_THAT(refusal("27B:Q4_K_M"),
              AllOf(ContainsRegex("the weights take 15\\.[0-9]+ GiB, the scratch at least 0\\.[0-9]+ GiB"),
                    HasSubstr("of its 8.00 GiB"), HasSubstr("weights of up to 7.")));
}

}  // namespace
}  // namespace deltatune
