#include <gmock/gmock.h>

#include "runtime/engine/memory_budget.hpp"
#include "runtime/engine/weights.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/reference/cpu_backend.hpp"
#include "runtime/support/json.hpp"
#include "tests/engine/engine_test.hpp"
#include "tests/harness/failure.hpp"
#include "tests/simulator/device.hpp"

namespace deltatune {
namespace {

constexpr const char* tiny_moe = DELTATUNE_TEST_DATA "/tiny-moe";
constexpr const char* moe_gguf = DELTATUNE_TEST_DATA "/tiny-gguf/moe-Q4_K_M.gguf";

/// One small layer, so that many passes cost little.
ModelShape one_layer_with_experts(int shared_width) {
  ModelShape shape = other_shape();
  shape.layers = {LayerKind::deltanet};
  shape.tied_head = true;
  shape.mlp = shared_width;
  shape.experts = 12;
  shape.experts_per_token = 2;
  shape.expert_width = 40;
  return shape;
}

/// As drawn, the down projections add too little to show in the logits.
Checkpoint with_strong_experts(const ModelShape& shape) {
  Checkpoint model = random_checkpoint(shape);
  for (LayerTensors& layer : model.layers) {
    layer.down.data = layer.up.data;
    layer.experts.value().down.data = layer.experts.value().up.data;
  }
  return model;
}

/// The logits after each of these appends.
std::vector<std::vector<float>> logits_after(Backend& backend, const std::vector<IdList>& appends) {
  const auto sequence = backend.start(all_tokens, nullptr);
  std::vector<std::vector<float>> logits;
  for (const IdList& ids : appends) {
    sequence->append(ids);
    logits.push_back(sequence->logits());
  }
  return logits;
}

/// The logits of the MTP block's second draft, each against those expected.
std::vector<std::vector<float>> expect_the_expected_drafts(Backend& backend, double limit) {
  const Json expected = read_json(std::filesystem::path(tiny_moe) / "expected.json");
  std::vector<std::vector<float>> all;
  for (const Json& each : expected["drafts"]) {
    const auto ids = each["ids"].get<IdList>();
    if (ids.size() > 20) continue;
    const auto sequence = backend.start(32, nullptr);
    sequence->append(ids);
    const Token next = each["next_id"];
    BatchEntry entry{sequence.get(), {&next, 1}, nullptr, {DrafterKind::mtp, 2}};
    backend.forward({&entry, 1});
    all.push_back(sequence->download(sequence->round().draft_outputs().logits, backend.token_count()));
    EXPECT_LE(relative_distance(all.back(), each["draft_logits"][1].get<std::vector<float>>()), limit)
        << ids.size() << " tokens";
  }
  EXPECT_FALSE(all.empty());
  return all;
}

Checkpoint tiny_moe_with_block() { return with_mtp_block(open_checkpoint(tiny_moe), tiny_moe, ""); }

TEST(DraftsWithExperts, HaveTheExpectedLogitsOnTheCpu) {
  expect_the_expected_drafts(*make_cpu_backend(tiny_moe_with_block()), 2e-4);
}

class WithExperts : public EngineTest {
 protected:
  [[nodiscard]] double logit_limit() const { return target().half_type() == DataType::bf16 ? 0.04 : 0.01; }

  void expect_the_expected_logits(const char* model, std::size_t most) const {
    const auto backend = engine(open_checkpoint(model), {.slice_limit = on_gpu() ? longest_slice : 128});
    double worst = 0;
    for (const ExpectedCase& expected : expected_cases(model)) {
      if (expected.ids.size() > most && !on_gpu()) continue;
      const double error = relative_distance(logits_after(*backend, {expected.ids})[0], expected.last_logits);
      EXPECT_LE(error, logit_limit()) << model << ", " << expected.ids.size() << " tokens";
      worst = std::max(worst, error);
    }
    EXPECT_GT(worst, 0);
    RecordProperty("worst_error", std::to_string(worst));
  }

  /// An engine whose experts are in host memory, behind a cache that keeps its size.
  std::unique_ptr<Backend> cached_engine(const Checkpoint& model, int slots) {
    const auto weights = upload_weights(device(), model, {.experts_on_host = true});
    cache = weights->expert_cache;
    cache->resize(slots);
    return make_engine(device(), weights, Plan(model.shape, target(), {}, GetParam().settings), fixed_sizes);
  }

  void expect_the_same_from_any_cache(const Checkpoint& model, const std::vector<IdList>& appends) {
    const auto on_card = logits_after(*engine(model, fixed_sizes), appends);
    const ExpertSizes sizes(model.shape);
    for (const int slots : {sizes.fewest_slots, sizes.count * 3 / 4})
      EXPECT_EQ(logits_after(*cached_engine(model, slots), appends), on_card) << slots << " slots";
  }

  void TearDown() override {
    cache.reset();
    EngineTest::TearDown();
  }

  const EngineOptions fixed_sizes{.slice_limit = on_gpu() ? 256 : 64, .may_shorten_slices = false};
  std::shared_ptr<ExpertCache> cache;
};

class ModelsWithExperts : public WithExperts {};
class CachedExperts : public WithExperts {};

TEST_P(ModelsWithExperts, SlowGiveTheLogitsOfTransformers) { expect_the_expected_logits(tiny_moe, 65); }
TEST_P(ModelsWithExperts, SlowGiveTheLogitsOfLlamaCpp) { expect_the_expected_logits(moe_gguf, 64); }

TEST_P(CachedExperts, SlowGiveTheSameLogitsAsThoseOnTheCardInTheSmallModels) {
  for (const char* model : {tiny_moe, moe_gguf})
    expect_the_same_from_any_cache(open_checkpoint(model),
                                   {prompt(on_gpu() ? 1500 : 17), prompt(1, 2), prompt(17, 3)});
}

TEST_P(CachedExperts, SlowDraftAsThoseOnTheCardDo) {
  const Checkpoint model = tiny_moe_with_block();
  const auto on_card = expect_the_expected_drafts(*engine(model, fixed_sizes), 0.04);
  EXPECT_EQ(expect_the_expected_drafts(*cached_engine(model, 5), 0.04), on_card);
}

TEST_P(ModelsWithExperts, SlowShareAPassAndRestoreAState) {
  const std::vector<ExpectedCase> cases = expected_cases(tiny_moe);
  const auto backend = engine(open_checkpoint(tiny_moe), {.slice_limit = 256});
  std::vector<std::unique_ptr<SequenceState>> sequences;
  std::vector<BatchEntry> prompts, last_tokens;
  for (const ExpectedCase& expected : std::span(cases).subspan(1, 3)) {
    SequenceState* first = sequences.emplace_back(backend->start(16, nullptr)).get();
    prompts.push_back({first, Ids(expected.ids).first(expected.ids.size() - 1)});
    last_tokens.push_back(
        {sequences.emplace_back(backend->start(16, nullptr)).get(), Ids(expected.ids).last(1)});
  }
  backend->forward(prompts);
  for (std::size_t i = 0; i < last_tokens.size(); ++i)
    last_tokens[i].sequence->restore(prompts[i].sequence->snapshot());
  backend->forward(last_tokens);
  for (std::size_t i = 0; i < last_tokens.size(); ++i)
    EXPECT_LE(relative_distance(last_tokens[i].sequence->logits(), cases[1 + i].last_logits), logit_limit())
        << i;
}

TEST_P(CachedExperts, SlowGoOnFromASavedStateWithAn8BitCache) {
  const Checkpoint model = open_checkpoint(tiny_moe);
  const ExpectedCase expected = expected_cases(tiny_moe).at(3);
  const auto backend = make_engine(device(), upload_weights(device(), model, {.experts_on_host = true}),
                                   Plan(model.shape, target(), {}, {"kv_bits=8"}), fixed_sizes);
  const auto first = backend->start(16, nullptr), second = backend->start(16, nullptr);
  first->append(Ids(expected.ids).first(expected.ids.size() - 1));
  second->restore(first->snapshot());
  second->append(Ids(expected.ids).last(1));
  EXPECT_LE(relative_distance(second->logits(), expected.last_logits), 0.04);
}

TEST_P(CachedExperts, AgreeWithTheCpuAndThoseOnTheCardWhateverTheSharedExpert) {
  const std::vector appends{prompt(20), prompt(1, 2), prompt(3, 3), prompt(1, 4)};
  for (const int shared_width : {40, 24}) {
    const Checkpoint model = with_strong_experts(one_layer_with_experts(shared_width));
    EXPECT_LE(relative_distance(logits_after(*engine(model, fixed_sizes), appends).back(),
                                logits_after(*make_cpu_backend(model), appends).back()),
              tolerance());
    expect_the_same_from_any_cache(model, appends);
  }
}

TEST_P(CachedExperts, StayWhileTheyAreUsed) {
  const auto backend = cached_engine(random_checkpoint(one_layer_with_experts(24)), 4);
  const auto misses_of = [&](const IdList& ids) {
    const std::uint64_t before = cache->statistics().misses;
    logits_after(*backend, {ids});
    return cache->statistics().misses - before;
  };
  EXPECT_EQ(misses_of({7}), 2);
  for (Token other = 8; other < 14; ++other) {
    misses_of({other});
    EXPECT_EQ(misses_of({7}), 0) << "after " << other;
  }
  const ExpertStatistics statistics = backend->expert_statistics();
  EXPECT_EQ(statistics.hits + statistics.misses, 2 * 13);
  EXPECT_GT(statistics.misses, 4);
}

TEST_P(CachedExperts, OfAPromptDoNotEvictEachOtherInTurn) {
  ModelShape shape = one_layer_with_experts(24);
  shape.layers.assign(3, LayerKind::deltanet);
  shape.experts_per_token = shape.experts = 4;
  const auto backend = cached_engine(random_checkpoint(shape), 8);
  logits_after(*backend, {prompt(17), prompt(17)});
  // The second layer's experts stay, and the other two take turns in the rest. Plain LRU would never hit.
  EXPECT_EQ(cache->statistics().hits, 4);
}

TEST_P(CachedExperts, OfALongPromptArriveALayerAhead) {
  ModelShape shape = one_layer_with_experts(40);
  shape.layers.assign(4, LayerKind::deltanet);
  shape.experts = 4;
  const Checkpoint model = with_strong_experts(shape);
  // The step leaves each layer other experts to miss.
  const std::vector appends{prompt(64), prompt(1, 3), prompt(64, 2)};
  const auto on_card = logits_after(*engine(model, fixed_sizes), appends);
  for (const int slots : {10, 17})
    EXPECT_EQ(logits_after(*cached_engine(model, slots), appends), on_card) << slots;

  // Four more slots let every layer keep two experts for the next pass.
  const auto backend = cached_engine(model, 2 * 5 + 4);
  EXPECT_EQ(logits_after(*backend, {appends[0]})[0], on_card[0]);
  EXPECT_EQ(cache->statistics().misses, 4 * 4);
  EXPECT_EQ(logits_after(*backend, {appends[0]})[0], on_card[0]);
  EXPECT_EQ(cache->statistics().hits, 4 * 2);
}

TEST(ExpertsOnASmallCard, TakeWhatIsLeftAndGiveWayToASequence) {
  constexpr std::size_t megabyte = 1 << 20;
  ModelShape shape = one_layer_with_experts(40);
  shape.layers = {LayerKind::attention};
  shape.experts = 2048;
  const Checkpoint model = random_checkpoint(shape);
  const EngineOptions options{.slice_limit = 64};
  const auto load = [&](Device& card) {
    return make_engine(card, upload_weights(card, model), {shape, card.info().target}, options);
  };
  const auto roomy = open_simulator(90, 1024 * megabyte),
             small = open_simulator(90, headroom + 72 * megabyte);
  const auto whole = load(*roomy), cached = load(*small);
  EXPECT_EQ(whole->expert_statistics().on_card, 2049);
  const int at_first = cached->expert_statistics().on_card;
  EXPECT_THAT(at_first, testing::AllOf(testing::Gt(1000), testing::Lt(2049)));

  const auto expected = logits_after(*whole, {{5}, {6}});
  EXPECT_EQ(logits_after(*cached, {{5}, {6}}), expected);
  auto long_sequence = cached->start(static_cast<int>(30 * megabyte / cached->memory().per_token), nullptr);
  const int squeezed = cached->expert_statistics().on_card;
  EXPECT_LT(squeezed, at_first);
  EXPECT_EQ(logits_after(*cached, {{5}, {6}}), expected);

  long_sequence.reset();
  logits_after(*cached, {prompt(17)});
  EXPECT_GT(cached->expert_statistics().on_card, squeezed);
}

TEST(ExpertsOnASmallCard, NeedTheirSizeInHostMemory) {
  constexpr std::size_t gib = 1 << 30;
  const ModelShape shape = released_shape("35B-A3B:Q4_K_M").value();
  EXPECT_FALSE(placement_for(shape, 23 * gib).experts_on_host);
  const Placement placement = placement_for(shape, 11 * gib);
  EXPECT_TRUE(placement.experts_on_host);
  EXPECT_NO_THROW(require_host_room(shape, placement, 19 * gib));
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { require_host_room(shape, placement, 16 * gib); }),
              testing::ContainsRegex("host memory: .* take 18\\.[0-9]+ GiB, and 16.00 GiB are available"));
}

/// Only sm_61 would quantize them.
constexpr const char* in_16_bits = "activation_bits=16";

std::vector<Bench> every_generation() {
  std::vector<Bench> benches;
  for (const int sm : {60, 61, 70, 75, 86, 90})
    benches.push_back({.sm = sm, .settings = {in_16_bits}, .title = "a16"});
  return benches;
}

const std::vector<Bench> cached_plans{{.sm = 90, .settings = {in_16_bits}, .title = "a16"}};
const std::vector<Bench> expert_plans_of_a_card = on_the_gpu(cached_plans);
INSTANTIATE_TEST_SUITE_P(Simulated, ModelsWithExperts, testing::ValuesIn(every_generation()), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Simulated, CachedExperts, testing::ValuesIn(cached_plans), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, ModelsWithExperts, testing::ValuesIn(expert_plans_of_a_card), OnDevice::name);
INSTANTIATE_TEST_SUITE_P(Gpu, CachedExperts, testing::ValuesIn(expert_plans_of_a_card), OnDevice::name);

}  // namespace
}  // namespace deltatune
