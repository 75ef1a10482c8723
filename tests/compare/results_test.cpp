#include "tuner/report/results.hpp"

#include <benchmark/benchmark.h>
#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include "deltatune/error.hpp"

namespace deltatune {
namespace {

std::vector<Benchmark> benchmarks_in(const std::string& rows) {
  return parse_results(R"({"benchmarks": [)" + rows + "]}", "made-up.json").benchmarks;
}

std::string refusal_of(const std::string& text) {
  try {
    parse_results(text, "made-up.json");
  } catch (const Error& error) {
    return error.kind() == ErrorKind::bad_input ? error.what() : "the wrong kind of error";
  }
  return "accepted";
}

void take_two_milliseconds(benchmark::State& state) {
  while (state.KeepRunning()) state.SetIterationTime(0.002);
  state.counters["TFLOP/s"] = 7;
  state.counters["undefined"] = NAN;
  state.counters["unbounded"] = -INFINITY;
  state.SetLabel("NaN \"Infinity\" \\");
}

TEST(Results, ReadsWhatGoogleBenchmarkWrites) {
  const auto add = [](const char* name) {
    return benchmark::RegisterBenchmark(name, take_two_milliseconds)->UseManualTime()->Iterations(2);
  };
  add("plain")->Unit(benchmark::kSecond);
  add("repeated")->Arg(128)->Repetitions(3)->Unit(benchmark::kMicrosecond);
  add("aggregated")->Repetitions(3)->ReportAggregatesOnly()->Unit(benchmark::kMillisecond);
  benchmark::RegisterBenchmark("broken", [](benchmark::State& state) { state.SkipWithError("no memory"); });
  std::ostringstream json;
  benchmark::JSONReporter reporter;
  reporter.SetOutputStream(&json);
  benchmark::RunSpecifiedBenchmarks(&reporter, ".");
  benchmark::ClearRegisteredBenchmarks();

  const std::vector<Benchmark> read = parse_results(json.str(), "made-up.json").benchmarks;
  const std::vector<std::string> timed{"plain", "repeated/128", "aggregated"};
  ASSERT_EQ(read.size(), timed.size() + 1);
  for (std::size_t i = 0; i < timed.size(); ++i) {
    EXPECT_EQ(read[i].name, timed[i]);
    EXPECT_NEAR(read[i].time.value().seconds, 0.002, 1e-12);
    EXPECT_EQ(read[i].teraflops, 7);
    EXPECT_EQ(read[i].label, "NaN \"Infinity\" \\");
  }
  EXPECT_EQ(read[2].time.value().repetitions, 3);
  EXPECT_FALSE(read.back().time);
  EXPECT_TRUE(read.back().failed);
  EXPECT_EQ(read.back().label, "no memory");
}

TEST(Results, ReadsAggregatesThatOnlyASuffixMarks) {
  const auto read = benchmarks_in(R"({"name": "a_mean", "real_time": 10}, {"name": "a_BigO"},
                                     {"name": "a_stddev", "real_time": 1, "iterations": 9})");
  ASSERT_EQ(read.size(), 1U);
  EXPECT_EQ(read[0].name, "a");
  EXPECT_DOUBLE_EQ(read[0].time.value().seconds, 1e-8);
  EXPECT_EQ(read[0].time.value().repetitions, 9);
}

TEST(Results, KeepsTimingSettingsThatTellBenchmarksApart) {
  const auto read = benchmarks_in(R"({"name": "a", "real_time": 1}, {"name": "a/real_time", "real_time": 2},
                                     {"name": "b/real_timer/min_time:2.0/threads:4", "real_time": 3})");
  ASSERT_EQ(read.size(), 3U);
  EXPECT_EQ(read[1].name, "a/real_time");
  EXPECT_EQ(read[2].name, "b/real_timer/threads:4");
}

TEST(Results, ReadsFormatOne) {
  const Results results = read_results(DELTATUNE_TEST_DATA "/results/made-up-v1.json");
  EXPECT_EQ(results.fact("gpu"), "Made-up card");
  EXPECT_DOUBLE_EQ(results.series("prefill").at(2048).time.value().seconds, 0.008);
  EXPECT_EQ(results.operations(), (std::vector<std::string>{"deltanet", "mlp_up"}));
  EXPECT_EQ(results.series("operation/deltanet").at(128).runs, 18);
}

TEST(Results, RefusalsNameTheFileAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"benchmarks": [{"name": "a", )", "not valid JSON"},
      {R"([1, 2])", "no \"benchmarks\""},
      {R"({"benchmarks": []})", "no \"benchmarks\""},
      {R"({"benchmarks": [7]})", "entry 1"},
      {R"({"benchmarks": [{"name": "a", "real_time": "1"}]})", "real_time of a"},
      {R"({"benchmarks": [{"name": "a", "real_time": NaN}]})", "real_time of a"},
      {R"({"benchmarks": [{"name": "a", "real_time": 1, "time_unit": "days"}]})", "days"},
      {R"({"context": {"format_version": "2"}})", "upgrade deltatune"}};
  for (const auto& [text, cause] : cases) {
    const std::string message = refusal_of(text);
    EXPECT_TRUE(message.starts_with("made-up.json")) << message;
    EXPECT_NE(message.find(cause), std::string::npos) << message;
  }
}

}  // namespace
}  // namespace deltatune
