#include "tuner/bench/bench.hpp"

#include <gmock/gmock.h>

#include "runtime/support/json.hpp"
#include "tests/emulator/device.hpp"
#include "tests/harness/sandbox.hpp"
#include "tuner/bench/work.hpp"

namespace deltatune {
namespace {

using testing::HasSubstr;

TEST(Bench, WritesARowForEachMeasurement) {
  Sandbox sandbox;
  const BenchOptions options{
      DELTATUNE_TEST_DATA "/tiny-model",
      {8},
      "none",
      sandbox.path("result.json"),
      {"--benchmark_repetitions=1", "--benchmark_filter=^(prefill|deltanet|attention|operation/mlp)"}};
  run_benchmarks(
      options, [] { return open_emulator(70); },
      [](const std::string& warning) { ADD_FAILURE() << warning; });

  const Json results = read_json(options.out);
  EXPECT_EQ(results["context"]["gpu"], "CPU emulator");
  EXPECT_EQ(results["context"]["sm"], "70");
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
  EXPECT_EQ(rows["deltanet/8/manual_time"]["label"], "wmma chunk=32 j_splits=4");
  EXPECT_EQ(rows["operation/mlp_up/8/manual_time"]["runs"], 3);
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

TEST(Work, OfOneTokenIsReadingTheWeights) {
  // 0.8B has 752 million weights in its text model.
  const Work work = work_of_pass(released_shape("0.8B").value(), 1, 0);
  EXPECT_NEAR(work.operations, 2 * 752e6, 0.03 * 2 * 752e6);
  EXPECT_NEAR(work.bytes, 2 * 752e6, 0.04 * 2 * 752e6);
}

}  // namespace
}  // namespace deltatune
