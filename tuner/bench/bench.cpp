#include "tuner/bench/bench.hpp"

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <filesystem>
#include <optional>

#include "runtime/profile/lookup.hpp"
#include "runtime/support/files.hpp"
#include "tuner/bench/measurements.hpp"
#include "tuner/version/version.hpp"

namespace deltatune {
namespace {

/// Google Benchmark enters a row many times. Only one row is set up at a time, as each may need gigabytes.
class RowRunner {
 public:
  std::optional<Error> first_failure;

  void run(benchmark::State& state, const Measurement& row) {
    double seconds = 0;
    try {
      if (current_ != &row) start(row);
      while (state.KeepRunningBatch(stopwatch_.runs)) {
        const double batch = stopwatch_.sample() * stopwatch_.runs / 1000;
        state.SetIterationTime(batch);
        seconds += batch;
      }
    } catch (const Error& error) {
      if (!first_failure) first_failure.emplace(error.kind(), fmt::format("{}: {}", row.name, error.what()));
      return state.SkipWithError(error.what());
    }
    const auto rate = [&](double amount) {
      return amount * static_cast<double>(state.iterations()) / seconds;
    };
    state.counters["tokens_per_second"] = rate(row.tokens);
    state.counters["TFLOP/s"] = rate(row.work.operations / 1e12);
    state.counters["GB/s"] = rate(row.work.bytes / 1e9);
    if (row.runs > 0) state.counters["runs"] = row.runs;
    state.SetLabel(row.label);
  }

 private:
  void start(const Measurement& row) {
    current_ = nullptr;
    stopwatch_ = {};
    stopwatch_ = row.start();
    stopwatch_.sample();  // Records the graphs.
    current_ = &row;
  }

  const Measurement* current_ = nullptr;
  BatchStopwatch stopwatch_;
};

/// Google Benchmark writes as it goes, so it gets a file of its own and earlier results survive an
/// interruption.
struct Draft {
  std::filesystem::path path;

  ~Draft() {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }
};

/// The user's flags come last, so they win. Google Benchmark keeps a pointer to the program's name.
void initialise_benchmark(const BenchOptions& options, const std::filesystem::path& draft) {
  std::vector<std::string> flags{
      "--benchmark_repetitions=5", "--benchmark_min_time=0.1" DELTATUNE_BENCHMARK_SECONDS,
      "--benchmark_display_aggregates_only=true", "--benchmark_counters_tabular=true"};
  if (!draft.empty()) flags.push_back("--benchmark_out=" + draft.string());
  flags.insert(flags.end(), options.benchmark_flags.begin(), options.benchmark_flags.end());
  std::vector<char*> arguments{const_cast<char*>("deltatune")};
  for (std::string& flag : flags) arguments.push_back(flag.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (count > 1) throw bad_input("bench does not take {}; see deltatune bench --help", arguments[1]);
}

void describe_run(const BenchOptions& options, const DeviceInfo& card, const FoundProfile& profile) {
  const std::filesystem::path model = std::filesystem::weakly_canonical(options.model);
  benchmark::AddCustomContext("format_version", "1");
  benchmark::AddCustomContext("gpu", card.name);
  benchmark::AddCustomContext("sm", std::to_string(card.sm));
  benchmark::AddCustomContext("driver", card.driver);
  benchmark::AddCustomContext("toolkit", card.compiler);
  benchmark::AddCustomContext("cublas", card.cublas);
  benchmark::AddCustomContext("commit", std::string(build_commit()));
  benchmark::AddCustomContext("model",
                              (model.filename() == "config.json" ? model.parent_path() : model).filename());
  benchmark::AddCustomContext("profile", std::string(name_of(profile.source)));
}

}  // namespace

void run_benchmarks(const BenchOptions& options, const OpenDevice& open_device, const Warn& warn) {
  const Draft draft{options.out.empty() ? "" : fmt::format("{}.{}.part", options.out, getpid())};
  initialise_benchmark(options, draft.path);
  const ModelShape shape = read_shape(options.model);
  if (options.lengths.back() > shape.max_positions) {
    throw bad_input("--tokens {} is more than the model's {} positions", options.lengths.back(),
                    shape.max_positions);
  }
  const std::unique_ptr<Device> device = open_device();
  const FoundProfile profile = find_profile(options.profile, device->info(), shape, warn);
  if (const std::string disturbance = device->disturbance(); !disturbance.empty()) warn(disturbance);
  describe_run(options, device->info(), profile);

  Measurements measurements(*device, options.model,
                            Plan(shape, device->info().target, profile.choices, options.settings));
  const std::vector<Measurement> rows = measurements.rows(options.lengths);
  RowRunner runner;
  for (const Measurement& row : rows) {
    // NOLINTNEXTLINE(readability-redundant-string-cstr): Google Benchmark 1.7 takes no std::string.
    benchmark::RegisterBenchmark(row.name.c_str(), [&](benchmark::State& state) { runner.run(state, row); })
        ->UseManualTime()
        ->Unit(benchmark::kMillisecond);
  }

  if (!draft.path.empty()) write_atomically(draft.path, "");  // Fails now rather than after minutes.
  if (benchmark::RunSpecifiedBenchmarks() == 0)
    throw bad_input("no benchmark matches the filter; --benchmark_list_tests lists them");
  if (const std::string results = draft.path.empty() ? "" : read_file(draft.path, 1 << 30); !results.empty())
    write_atomically(options.out, results);
  if (runner.first_failure) throw Error(*runner.first_failure);
}

}  // namespace deltatune
