#include "tuner/bench/bench.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <optional>

#include "runtime/profile/lookup.hpp"
#include "tuner/bench/against_defaults.hpp"
#include "tuner/bench/jobs.hpp"
#include "tuner/bench/measurements.hpp"
#include "tuner/bench/result_files.hpp"
#include "tuner/measure/blocks.hpp"
#include "tuner/version/version.hpp"

namespace deltatune {
namespace {

/// Google Benchmark enters a row many times. Only one row is set up at a time, as each may need gigabytes.
class RowRunner {
 public:
  explicit RowRunner(const Sensors& sensors) : sensors_(sensors) {}

  std::optional<Error> first_failure;

  void run(benchmark::State& state, const Measurement& row) {
    // The CSV reporter aborts on a counter that its first row lacked, even if that row failed.
    state.counters = {{"tokens_per_second", 0},
                      {"TFLOP/s", 0},
                      {"GB/s", 0},
                      {"runs", std::max(row.runs, 1)},
                      {"MHz", 0},
                      {"W", 0},
                      {"J/token", 0}};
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
    const Load load = sensors_.load();
    state.counters["MHz"] = load.megahertz;
    state.counters["W"] = metered_watts_.value_or(load.watts);
    state.counters["J/token"] = metered_watts_.value_or(0) / rate(row.tokens);
    state.SetLabel(row.label);
  }

 private:
  void start(const Measurement& row) {
    current_ = nullptr;
    stopwatch_ = {};
    stopwatch_ = row.start();
    stopwatch_.sample();  // Records the graphs.
    metered_watts_ = row.is_pass ? settle_and_meter(row.tokens >= sustained_tokens) : std::nullopt;
    current_ = &row;
  }

  /// A long pass's time swings in its first second, so it is warmed up even without an energy counter.
  [[nodiscard]] std::optional<double> settle_and_meter(bool is_long) const {
    constexpr std::chrono::milliseconds short_window(300);
    if (is_long) run_for(stopwatch_.sample, warm_up_time);
    if (sensors_.has_energy_counter())
      return meter_block(stopwatch_.sample, sensors_, is_long ? power_period : short_window).watts;
    if (is_long) run_for(stopwatch_.sample, power_period);
    return std::nullopt;
  }

  const Sensors& sensors_;
  const Measurement* current_ = nullptr;
  std::optional<double> metered_watts_;
  BatchStopwatch stopwatch_;
};

/// The user's flags come last, so they win. Google Benchmark keeps a pointer to the program's name.
void initialise_benchmark(const BenchOptions& options) {
  std::vector<std::string> flags{
      "--benchmark_repetitions=5", "--benchmark_min_time=0.1" DELTATUNE_BENCHMARK_SECONDS,
      "--benchmark_display_aggregates_only=true", "--benchmark_counters_tabular=true"};
  flags.emplace_back("--benchmark_out=/dev/null");  // It takes no reporter for files without a name.
  flags.insert(flags.end(), options.benchmark_flags.begin(), options.benchmark_flags.end());
  std::vector<char*> arguments{const_cast<char*>("deltatune")};
  for (std::string& flag : flags) arguments.push_back(flag.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (count > 1) {
    throw bad_input(
        "bench does not take {}; see `deltatune bench --help`, and give Google Benchmark's flags as "
        "--FLAG=VALUE",
        arguments[1]);
  }
}

/// A link to a file keeps its own name, as those in a Hugging Face snapshot lead to hashes.
std::string model_name(const std::string& model) {
  std::filesystem::path path = std::filesystem::absolute(model);
  if (path.filename() == "config.json") path = path.parent_path();
  return (is_directory(path) ? canonical(path) : path).filename();
}

void describe_run(const BenchOptions& options, const ModelShape& shape, const DeviceInfo& card,
                  const FoundProfile& profile) {
  benchmark::AddCustomContext("format_version", "1");
  benchmark::AddCustomContext("gpu", card.name);
  benchmark::AddCustomContext("sm", std::to_string(card.sm));
  if (card.emulated) benchmark::AddCustomContext("emulated", fmt::format("sm_{}", card.target.sm));
  benchmark::AddCustomContext("driver", card.driver);
  benchmark::AddCustomContext("toolkit", card.compiler);
  benchmark::AddCustomContext("cublas", card.cublas);
  benchmark::AddCustomContext("commit", std::string(build_commit()));
  benchmark::AddCustomContext("model", model_name(options.model));
  // Two models may have one file name. Benchmark histories are keyed by this text, so it must never change.
  benchmark::AddCustomContext(
      "shape", fmt::format("{} layers of {}, MLP {}", shape.layers.size(), shape.hidden, shape.mlp));
  benchmark::AddCustomContext("profile", std::string(name_of(profile.source)));
  std::vector<std::string> settings = options.settings;
  if (options.max_memory_mib > 0)
    settings.push_back(fmt::format("max_memory_mib={}", options.max_memory_mib));
  if (options.draft != BenchOptions().draft) settings.push_back("draft=" + options.draft);
  if (!settings.empty()) benchmark::AddCustomContext("settings", fmt::format("{}", fmt::join(settings, " ")));
}

bool filter_names(std::string_view row) {
  const std::string filter = benchmark::GetBenchmarkFilter();
  return !filter.starts_with('-') && filter.find(row.substr(row.find('/') + 1)) != std::string::npos;
}

/// Each row calls `make_room` before it starts.
void register_rows(const std::vector<Measurement>& rows, const std::function<void()>& make_room,
                   const BenchOptions& options, RowRunner& runner) {
  const bool repetitions_are_given = std::ranges::any_of(
      options.benchmark_flags,
      [](const std::string& flag) { return flag.starts_with("--benchmark_repetitions"); });
  for (Measurement row : rows) {
    const bool is_long = row.name == serving_row;
    if (is_long && !filter_names(row.name)) continue;
    row.start = [make_room, start = row.start] {
      make_room();
      return start();
    };
    const auto run = [&runner, row](benchmark::State& state) { runner.run(state, row); };
    // NOLINTNEXTLINE(readability-redundant-string-cstr): Google Benchmark 1.7 takes no std::string.
    auto* entry = benchmark::RegisterBenchmark(row.name.c_str(), run);
    entry->UseManualTime()->Unit(benchmark::kMillisecond);
    if (is_long && !repetitions_are_given) entry->Repetitions(3);
  }
}

}  // namespace

void run_benchmarks(const BenchOptions& options, const OpenDevice& open_device, const Warn& warn) {
  initialise_benchmark(options);
  ResultFiles files;
  files.add(options.out, "json");
  files.add(options.benchmark_out, options.benchmark_out_format);
  const ModelShape shape = read_shape(options.model);
  if (options.lengths.back() > shape.max_positions) {
    throw bad_input("--tokens {} is more than the model's {} positions", options.lengths.back(),
                    shape.max_positions);
  }
  const std::unique_ptr<Device> device = open_device();
  const FoundProfile profile = find_profile(options.profile, device->info(), shape, warn);
  if (const std::string disturbance = device->sensors().disturbance(); !disturbance.empty())
    warn(disturbance);
  if (device->info().emulated) {
    warn(fmt::format("emulating sm_{0}: these times say nothing of a real sm_{0} card",
                     device->info().target.sm));
  }
  describe_run(options, shape, device->info(), profile);

  const Plan plan(shape, device->info().target, profile.choices, options.settings);
  if (options.against_defaults) {
    std::cout << race_against_defaults(*device, options.model, plan, options.lengths);
    return;
  }
  std::optional<Measurements> measurements(std::in_place, *device, options.model, plan);
  Jobs jobs(options.model, {.device = options.device,
                            .profile = options.profile,
                            .settings = options.settings,
                            .arch = options.arch.value_or(0),
                            .max_memory_mib = options.max_memory_mib,
                            .draft = options.draft});
  RowRunner runner(device->sensors());
  // The card may not hold the model twice. Reconstructing Measurements in place frees its memory, and its
  // rows still work.
  register_rows(
      measurements->rows(options.lengths), [&] { jobs.unload(); }, options, runner);
  register_rows(
      jobs.rows(shape.max_positions), [&] { measurements.emplace(*device, options.model, plan); }, options,
      runner);

  if (benchmark::RunSpecifiedBenchmarks(nullptr, &files) == 0) {
    throw bad_input("no benchmark matches the filter; give --benchmark_list_tests in its place to list them");
  }
  std::cout.flush();  // One of the files may be this stream.
  files.write();
  if (runner.first_failure) throw Error(*runner.first_failure);
}

}  // namespace deltatune
