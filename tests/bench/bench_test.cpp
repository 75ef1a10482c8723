#include "tuner/bench/bench.hpp"

#include <gmock/gmock.h>

#include "runtime/support/json.hpp"
#include "tests/harness/failure.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/simulator/device.hpp"
#include "tuner/bench/against_defaults.hpp"
#include "tuner/bench/jobs.hpp"
#include "tuner/bench/measurements.hpp"
#include "tuner/bench/result_files.hpp"
#include "tuner/bench/work.hpp"

namespace deltatune {
namespace {

using testing::HasSubstr;

// Google Benchmark runs once in a process, so this is the one test of a whole run.
TEST(Bench, WritesARowForEachMeasurementToEachFile) {
  Sandbox sandbox;
  std::filesystem::copy(DELTATUNE_TEST_DATA "/tiny-model", sandbox.path("caf\xe9"));
  const BenchOptions options{
      .model = sandbox.path("caf\xe9/config.json"),
      .lengths = {8},
      .profile = "none",
      .out = sandbox.path("result.json"),
      .benchmark_flags = {"--benchmark_repetitions=1",
                          "--benchmark_filter=^(prefill|deltanet|attention|operation/mlp)"},
      .settings = {"deltanet.variant=wmma", "deltanet.j_splits=8"},
      .benchmark_out = sandbox.path("result.csv"),
      .benchmark_out_format = "csv"};
  run_benchmarks(
      options, [] { return open_simulator(70); },
      [](const std::string& warning) { ADD_FAILURE() << warning; });
  EXPECT_THAT(sandbox.read("result.csv"), HasSubstr("\n\"prefill/8/manual_time\","));

  const Json results = read_json(options.out);
  EXPECT_EQ(results["context"]["gpu"], "CPU simulator");
  EXPECT_EQ(results["context"]["sm"], "70");
  EXPECT_EQ(results["context"]["model"], "caf\uFFFD");
  EXPECT_EQ(results["context"]["settings"], "deltanet.variant=wmma deltanet.j_splits=8");
  std::map<std::string, Json> rows;
  for (const Json& row : results["benchmarks"]) {
    rows[row["name"]] = row;
    EXPECT_NEAR(row["tokens_per_second"].get<double>() * row["real_time"].get<double>() / 1000, 8, 1e-6);
  }
  EXPECT_THAT(rows, testing::ElementsAre(testing::Key("attention/8/manual_time"),
                                         testing::Key("deltanet/8/manual_time"),
                                         testing::Key("operation/mlp_down/8/manual_time"),
                                         testing::Key("operation/mlp_up/8/manual_time"),
                                         testing::Key("prefill/8/manual_time")));
  EXPECT_EQ(rows["deltanet/8/manual_time"]["label"], "wmma chunk=64 j_splits=8");
  EXPECT_EQ(rows["operation/mlp_up/8/manual_time"]["runs"], 3);
}

TEST(Bench, SlowRaceAgainstTheDefaultsHasARowForEachLength) {
  const std::string model = DELTATUNE_TEST_DATA "/tiny-model";
  ModelShape shape = read_shape(model);
  shape.max_positions = 16;  // Too few to decode after a long context.
  const std::unique_ptr<Device> device = open_simulator(70);
  const std::string table = race_against_defaults(*device, model, Plan(shape, device->info().target), {1, 2});
  EXPECT_THAT(table, testing::AllOf(HasSubstr("prefill/1 "), HasSubstr("prefill/2 "),
                                    testing::Not(HasSubstr("decode"))));
}

TEST(Bench, SlowTimesAModelWithExpertsOnEvenAndSkewedRouting) {
  const std::string model = DELTATUNE_TEST_DATA "/tiny-moe";
  const std::unique_ptr<Device> device = open_simulator(80);
  Measurements measurements(*device, model, Plan(read_shape(model), device->info().target));
  std::set<std::string> left{"prefill/8", "experts/1", "skewed_experts/64", "operation/router/8",
                             "operation/experts/8"};
  for (const Measurement& row : measurements.rows({8})) {
    if (left.erase(row.name) == 0) continue;
    EXPECT_GT(row.work.bytes, 0) << row.name;
    EXPECT_GT(row.start().sample(), 0) << row.name;
  }
  EXPECT_THAT(left, testing::IsEmpty());
}

TEST(Bench, ARaceGoesOnUntilItsNoiseIsSmallOrTheChangeIsPlain) {
  const auto is_known = [](std::size_t rounds, double ratio, double scatter) {
    Samples tuned(rounds, ratio - scatter);
    for (std::size_t round = 0; round < rounds; round += 2) tuned[round] = ratio + scatter;
    return is_change_known(tuned, Samples(rounds, 1));
  };
  EXPECT_FALSE(is_known(2, 1.006, 0.0001)) << "two rounds can agree by chance";
  EXPECT_TRUE(is_known(12, 1.006, 0.0001));
  EXPECT_FALSE(is_known(12, 1, 0.004));
  EXPECT_TRUE(is_known(40, 1, 0.004));
  EXPECT_TRUE(is_known(12, 0.98, 0.004));
  EXPECT_TRUE(is_known(12, 1.02, 0.004));
}

TEST(ResultFiles, AFullDiskIsAFailureAndCostsNoOtherFile) {
  Sandbox sandbox;
  ResultFiles files;
  files.add("/dev/full", "json");
  files.add(sandbox.write("result.json", "old"), "json");
  files.write();
  EXPECT_EQ(sandbox.read("result.json"), "old") << "nothing has run";

  files.Finalize();
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { files.write(); }), HasSubstr("No space left"));
  EXPECT_NE(sandbox.read("result.json"), "old");
}

TEST(Bench, ChecksItsOutputsBeforeLookingForACard) {
  Sandbox sandbox;
  const std::string profile = sandbox.write("profile.json", "{}"),
                    config = sandbox.write("model/config.json", "{}");
  for (const std::string flag : {"--out=", "--benchmark_out="}) {
    for (const auto& [file, cause] :
         {std::pair(profile, "overwrite the input"), std::pair(config, "overwrite the input"),
          std::pair(profile + "/result.json", "Not a directory")}) {
      const ProgramResult result = sandbox.run(
          {"deltatune", "bench", "--model", sandbox.path("model"), "--profile", profile, flag + file});
      EXPECT_EQ(result.exit_code, 2);
      EXPECT_THAT(result.err, HasSubstr(cause));
    }
  }
}

TEST(Bench, RefusesBadUsageBeforeLookingForACard) {
  Sandbox sandbox;
  const ProgramResult unknown = sandbox.run({"deltatune", "bench", "--benchmark_colour=no"});
  EXPECT_EQ(unknown.exit_code, 2);
  EXPECT_THAT(unknown.err, HasSubstr("--benchmark_colour"));
  const ProgramResult too_long = sandbox.run({"deltatune", "bench", "--tokens", "262145"});
  EXPECT_EQ(too_long.exit_code, 2);
  EXPECT_THAT(too_long.err, HasSubstr("262144 positions"));
}

TEST(Jobs, RunThroughThePublicApiAndLoadOnlyWhenStarted) {
  EXPECT_EQ(Jobs("absent", {}).rows(30050).size(), 4);
  EXPECT_EQ(Jobs("absent", {}).rows(9216).size(), 3);
  EXPECT_EQ(Jobs("absent", {}).rows(1023).size(), 1);

  Jobs jobs(DELTATUNE_TEST_DATA "/odd-model", {.device = cpu},
            {.texts = 3,
             .text_tokens = 2,
             .prefix_tokens = 9,
             .candidates = 2,
             .candidate_tokens = 4,
             .history_tokens = 70,
             .turn_tokens = 4,
             .requests = 3,
             .prompt_tokens = 5,
             .generated_tokens = 200});
  std::map<std::string, int> tokens;
  for (const Measurement& row : jobs.rows(1000)) {
    const BatchStopwatch stopwatch = row.start();
    jobs.unload();
    for (int time = 0; time < 2; ++time) EXPECT_NO_THROW(stopwatch.sample()) << row.name;
    tokens[row.name] = row.tokens;
  }
  EXPECT_EQ(tokens, (std::map<std::string, int>{
                        {"job/agent", 4}, {"job/embed", 6}, {"job/rerank", 8}, {"job/serve", 615}}));
}

TEST(Work, OfOneTokenIsReadingTheWeights) {
  // 0.8B has 752 million weights in its text model.
  const Work work = work_of_pass(released_shape("0.8B").value(), 1, 0);
  EXPECT_NEAR(work.operations, 2 * 752e6, 0.03 * 2 * 752e6);
  EXPECT_NEAR(work.bytes, 2 * 752e6, 0.04 * 2 * 752e6);
}

}  // namespace
}  // namespace deltatune
