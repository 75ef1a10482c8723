#include "runtime/engine/weights.hpp"
#include "runtime/ops/settings.hpp"
#include "runtime/profile/lookup.hpp"
#include "runtime/reference/cpu_backend.hpp"
#include "tests/engine/engine_test.hpp"

namespace deltatune {
namespace {

constexpr const char* grouped = DELTATUNE_TEST_DATA "/tiny-gguf/grouped-Q4_K_M.gguf";
constexpr const char* every_type = DELTATUNE_TEST_DATA "/tiny-gguf/tied-every-type.gguf";

class GgufModels : public EngineTest {
 protected:
  void SetUp() override {
    EngineTest::SetUp();
    if (!IsSkipped()) skip_if_beyond_the_card(read_shape(grouped));
  }

  [[nodiscard]] int bits() const { return precision_of(target(), GetParam().settings).activation_bits; }
  [[nodiscard]] double allowed_error() const {
    return bits() == 8 ? 0.08 : kv_bits(GetParam().settings) == 8 ? 0.03 : 0.025;
  }

  void expect_the_logits_of(const char* file, std::size_t longest, const std::vector<std::size_t>& slices) {
    const auto backend = engine(open_checkpoint(file));
    const auto sequence = backend->start(1100, nullptr);
    double worst = 0;
    for (const ExpectedCase& example : expected_cases(file)) {
      if (example.ids.size() > longest) continue;
      for (const std::size_t slice : slices) {
        sequence->reset();
        append_in_slices(*sequence, example.ids, slice);
        const double error = relative_distance(sequence->logits(), example.last_logits);
        EXPECT_LE(error, allowed_error()) << example.ids.size() << " tokens in slices of " << slice;
        worst = std::max(worst, error);
      }
      if (on_gpu() && bits() == 16) expect_to_go_on_with(*sequence, example.greedy_ids);
    }
    EXPECT_GT(worst, 0);
    RecordProperty("worst_error", fmt::format("{:.4f}", worst));
  }

  void expect_the_logits_of(const char* file) {
    on_gpu() ? expect_the_logits_of(file, all_tokens, {1, 5, 64, all_tokens})
             : expect_the_logits_of(file, 13, {all_tokens});
  }

 private:
  static void expect_to_go_on_with(SequenceState& sequence, const IdList& greedy_ids) {
    for (const std::int32_t id : greedy_ids) {
      EXPECT_EQ(sequence.best_token(), id) << "after " << sequence.length() << " tokens";
      sequence.append(std::array{id});
    }
  }
};

TEST_P(GgufModels, SlowGiveTheExpectedLogitsWithGroupedHeads) { expect_the_logits_of(grouped); }
TEST_P(GgufModels, SlowGiveTheExpectedLogitsInEveryType) { expect_the_logits_of(every_type); }

/// Snapshots and views share a layout, so agreeing with the CPU's means having its order of heads.
TEST_P(GgufModels, ScoreAndKeepTheirStateAsTheCpuDoes) {
  const Checkpoint checkpoint = open_checkpoint(grouped);
  const IdList ids{5, 300, 17, 912, 44, 44, 601, 8, 77, 1000, 230};
  const auto reference = make_cpu_backend(checkpoint);
  const auto expected = reference->start(16, nullptr);
  const auto backend = engine(checkpoint);
  const auto sequence = backend->start(16, nullptr);
  for (SequenceState* each : {sequence.get(), expected.get()}) each->append(std::array{3});
  EXPECT_LE(relative_distance(sequence->score(ids), expected->score(ids)), allowed_error());
  EXPECT_LE(relative_distance(sequence->snapshot().recurrent, expected->snapshot().recurrent),
            allowed_error());

  sequence->restore(expected->snapshot());
  for (SequenceState* each : {sequence.get(), expected.get()}) each->append(std::array{9});
  EXPECT_LE(relative_distance(sequence->logits(), expected->logits()), allowed_error());
}

const std::vector<Bench> gguf_generations{{.sm = 61, .title = "defaults"},
                                          {.sm = 90, .title = "defaults"},
                                          {.sm = 90, .settings = {"kv_bits=8"}, .title = "kv8"}};
INSTANTIATE_TEST_SUITE_P(Simulated, GgufModels, testing::ValuesIn(gguf_generations), OnDevice::name);

const std::vector<Bench> gguf_plans{
    {.title = "defaults"},
    {.settings = {"activation_bits=16"}, .title = "sixteen_bits"},
    {.settings = {"activation_bits=16", "kv_bits=8"}, .title = "kv8"},
    {.settings = {"activation_bits=8", "variant=integer"}, .title = "eight_bits"},
    {.settings = {"variant=expand"}, .title = "expand"}};
INSTANTIATE_TEST_SUITE_P(Gpu, GgufModels, testing::ValuesIn(on_the_gpu(gguf_plans)), OnDevice::name);

class FullSize : public EngineTest {};

/// With whatever this machine would run: the user's profile, a shipped one, or the defaults.
TEST_P(FullSize, AgreesWithExpandedWeights) {
  const ModelShape shape = read_shape("9B:Q4_K_M");
  if (device().free_memory() < stand_in_weights(shape).bytes * 5 / 4) GTEST_SKIP() << "too little memory";
  const auto weights = upload_weights(device(), open_checkpoint("9B:Q4_K_M"));
  const auto logits_by = [&](const Plan& plan) {
    const auto backend = make_engine(device(), weights, plan, {});
    std::map<int, std::vector<float>> logits;
    for (const int tokens : {1, 8, 128, 2048}) {
      const auto sequence = backend->start(tokens, nullptr);
      sequence->append(prompt(tokens));
      logits[tokens] = sequence->logits();
    }
    return logits;
  };
  const TunedChoices tuned = find_profile("", device().info(), shape, [](const std::string&) {}).choices;
  const auto expected = logits_by({shape, target(), {}, {"variant=expand"}});
  for (const auto& [tokens, logits] : logits_by({shape, target(), tuned, {"activation_bits=16"}})) {
    const double error = relative_distance(logits, expected.at(tokens));
    EXPECT_LE(error, 0.06) << tokens << " tokens";
    RecordProperty(fmt::format("error_at_{}", tokens), fmt::format("{:.4f}", error));
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, FullSize, testing::Values(Bench{.on_gpu = true, .title = "tuned"}),
                         OnDevice::name);

TEST(QuantisedWeights, TakeLittleMoreOfTheCardThanOfTheFile) {
  for (const WeightType type : all_weight_types) {
    if (!is_quantised(type)) continue;
    ModelShape shape = released_shape("9B:Q8_0").value();
    shape.types = {type, type, {shape.layers.size(), {{type, type, type, type}, type, type, type, type}}};
    std::size_t weights = std::size_t{1} * shape.vocabulary * shape.hidden;
    for (const auto& [task, runs] : tasks_of(shape)) {
      if (!is_projection(task.operation)) continue;
      const Projection projection = projection_of(shape, task);
      weights += std::size_t{1} * runs * projection.inputs * projection.weight_rows();
    }
    const double ratio =
        static_cast<double>(stand_in_weights(shape).bytes) / static_cast<double>(bytes_of(type, weights));
    const bool is_usual = type == WeightType::q4_k || type == WeightType::q6_k || type == WeightType::q8_0;
    EXPECT_GE(ratio, 1) << name_of(type);
    EXPECT_LE(ratio, is_usual ? 1.05 : 1.1) << name_of(type);
  }
}

}  // namespace
}  // namespace deltatune
