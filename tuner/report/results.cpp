#include "tuner/report/results.hpp"

#include <algorithm>
#include <charconv>

#include "runtime/support/errors.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr std::size_t max_results_bytes = 64 << 20;

/// The rows of the file that belong to one benchmark.
struct RowGroup {
  std::string name;
  std::vector<const Json*> repetitions;
  std::map<std::string, const Json*> aggregates;
  std::optional<std::string> skipped_because, failed_because;
};

std::string text_at(const Json& row, const char* key) {
  const auto found = row.find(key);
  return found != row.end() && found->is_string() ? found->get<std::string>() : "";
}

double number_at(const Json& row, const char* key, double otherwise = 0) {
  const auto found = row.find(key);
  return found != row.end() && found->is_number() ? found->get<double>() : otherwise;
}

bool flag_at(const Json& row, const char* key) { return row.contains(key) && row[key] == true; }

std::optional<int> whole_text_as_int(std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// The benchmark's name and, for an aggregate, its kind. Old releases tell both only by a suffix.
std::pair<std::string, std::string> identify(const Json& row) {
  const std::string name = text_at(row, "name");
  if (row.contains("run_name")) return {text_at(row, "run_name"), text_at(row, "aggregate_name")};
  for (const std::string kind : {"mean", "median", "stddev", "cv", "BigO", "RMS"}) {
    if (name.ends_with("_" + kind) && text_at(row, "run_type") != "iteration") {
      return {name.substr(0, name.size() - kind.size() - 1), kind};
    }
  }
  return {name, ""};
}

std::vector<RowGroup> group_rows(const Json& rows, const std::string& file) {
  std::vector<RowGroup> groups;
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Json& row = rows[i];
    const auto [name, aggregate] = identify(row);
    if (name.empty()) throw bad_input("{}: entry {} of \"benchmarks\" has no name", file, i + 1);
    if (aggregate == "BigO" || aggregate == "RMS") continue;
    const auto [place, is_new] = places.try_emplace(name, groups.size());
    RowGroup& group = is_new ? groups.emplace_back(RowGroup{name}) : groups[place->second];
    if (flag_at(row, "error_occurred")) {
      group.failed_because = text_at(row, "error_message");
    } else if (flag_at(row, "skipped")) {
      group.skipped_because = text_at(row, "skip_message");
    } else if (aggregate.empty()) {
      group.repetitions.push_back(&row);
    } else {
      group.aggregates[aggregate] = &row;
    }
  }
  return groups;
}

double seconds_of(const Json& row, const std::string& file) {
  const std::map<std::string, double> units{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  const std::string name = text_at(row, "name");
  const std::string unit = row.contains("time_unit") ? text_at(row, "time_unit") : "ns";
  if (!units.contains(unit)) {
    throw bad_input("{}: the time_unit of {} is \"{}\", not ns, us, ms or s", file, name, unit);
  }
  const double time = number_at(row, "real_time", -1);
  if (time < 0 || time > 1e30) throw bad_input("{}: the real_time of {} is not a time", file, name);
  return time * units.at(unit);
}

Benchmark summarise(RowGroup group, const std::string& file) {
  if (group.failed_because) return {.name = group.name, .failed = true, .label = *group.failed_because};
  Benchmark benchmark{group.name};
  const Json* typical = group.aggregates["median"] ? group.aggregates["median"] : group.aggregates["mean"];
  if (!group.repetitions.empty()) {
    std::vector<std::pair<double, const Json*>> runs;
    std::vector<double> samples;
    runs.reserve(group.repetitions.size());
    for (const Json* row : group.repetitions)
      runs.emplace_back(samples.emplace_back(seconds_of(*row, file)), row);
    std::sort(runs.begin(), runs.end());
    typical = runs[runs.size() / 2].second;
    benchmark.time = estimate_from_samples(samples);
  } else if (const Json* spread = group.aggregates["stddev"]; typical && spread) {
    const double repetitions = number_at(*spread, "repetitions", number_at(*spread, "iterations"));
    const Json* mean = group.aggregates["mean"] ? group.aggregates["mean"] : typical;
    benchmark.time = estimate_from_summary(seconds_of(*typical, file), seconds_of(*mean, file),
                                           seconds_of(*spread, file), repetitions);
  } else if (typical) {
    benchmark.time = estimate_from_samples({seconds_of(*typical, file)});
  } else {
    benchmark.label = group.skipped_because.value_or("the file has neither its mean nor its median");
    return benchmark;
  }
  benchmark.label = text_at(*typical, "label");
  benchmark.teraflops = number_at(*typical, "TFLOP/s");
  benchmark.gigabytes_per_second = number_at(*typical, "GB/s");
  benchmark.runs = number_at(*typical, "runs");
  return benchmark;
}

std::string without_timing_settings(std::string name) {
  for (const std::string_view setting : {"/manual_time", "/real_time", "/process_time",
                                         "/repeats:", "/iterations:", "/min_warmup_time:", "/min_time:"}) {
    const std::size_t start = name.rfind(setting);
    if (start == std::string::npos) continue;
    const std::size_t length = name.substr(start + 1).find('/');
    const std::string part = name.substr(start, length == std::string::npos ? length : length + 1);
    if (part == setting || setting.ends_with(':')) name.erase(start, part.size());
  }
  return name;
}

/// Two runs line up even if they were timed differently, unless that is all that tells two benchmarks apart.
void shorten_names(std::vector<Benchmark>& benchmarks) {
  std::map<std::string, int> uses;
  for (const Benchmark& benchmark : benchmarks) ++uses[without_timing_settings(benchmark.name)];
  for (Benchmark& benchmark : benchmarks) {
    if (const std::string name = without_timing_settings(benchmark.name); uses[name] == 1)
      benchmark.name = name;
  }
}

bool agree(const std::string& first, const std::string& second) {
  return lower_case(first) == lower_case(second);
}

bool conflict(const std::string& first, const std::string& second) {
  return !first.empty() && !second.empty() && !agree(first, second);
}

}  // namespace

bool BenchSetup::has_card_of(const BenchSetup& other) const {
  return agree(gpu, other.gpu) && agree(emulated, other.emulated);
}

bool BenchSetup::is_same(const BenchSetup& other) const {
  return has_card_of(other) && agree(model, other.model) && agree(settings, other.settings) &&
         !conflict(shape, other.shape);
}

bool BenchSetup::has_other_model_than(const BenchSetup& other) const {
  return conflict(model, other.model) || conflict(shape, other.shape);
}

std::string Results::fact(std::string_view key) const {
  const auto found = context.find(key);
  return found != context.end() ? found->second : "";
}

BenchSetup Results::setup() const {
  return {fact("gpu"), fact("emulated"), fact("model"), fact("settings"), fact("shape")};
}

std::map<int, Benchmark> Results::series(std::string_view family) const {
  const std::string prefix = std::string(family) + '/';
  std::map<int, Benchmark> series;
  for (const Benchmark& benchmark : benchmarks) {
    if (!benchmark.name.starts_with(prefix) || !benchmark.time || benchmark.time->seconds == 0) continue;
    const int length = whole_text_as_int(benchmark.name.substr(prefix.size())).value_or(0);
    if (length > 0) series[length] = benchmark;
  }
  return series;
}

std::vector<std::string> Results::operations() const {
  constexpr std::string_view prefix = "operation/";
  std::vector<std::string> names;
  for (const Benchmark& benchmark : benchmarks) {
    if (!benchmark.name.starts_with(prefix)) continue;
    const std::string rest = benchmark.name.substr(prefix.size());
    const std::string name = rest.substr(0, rest.find('/'));
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  return names;
}

Results parse_results(std::string_view text, const std::string& file) {
  const Json json = parse_json(with_null_for_non_finite(text), file);
  Results results{file};
  if (const auto context = json.find("context"); context != json.end() && context->is_object()) {
    for (const auto& item : context->items()) {
      if (item.value().is_string()) results.context[item.key()] = item.value().get<std::string>();
      if (item.value().is_number()) results.context[item.key()] = item.value().dump();
    }
  }
  const auto rows = json.find("benchmarks");
  const std::string no_rows = fmt::format(
      "{} has no \"benchmarks\"; give a file from `deltatune bench --out` or --benchmark_out", file);
  if (rows == json.end() && !json.contains("context")) throw NotResults(ErrorKind::bad_input, no_rows);
  if (const std::string version = results.fact("format_version");
      whole_text_as_int(version).value_or(0) > results_format_version) {
    throw bad_input("{} has format_version {}, and this release reads up to {}; upgrade deltatune", file,
                    version, results_format_version);
  }
  if (rows == json.end() || !rows->is_array() || rows->empty()) throw Error(ErrorKind::bad_input, no_rows);

  for (const RowGroup& group : group_rows(*rows, file)) results.benchmarks.push_back(summarise(group, file));
  shorten_names(results.benchmarks);
  return results;
}

Results read_results(const std::filesystem::path& path) {
  return parse_results(read_text(path, max_results_bytes), path.string());
}

}  // namespace deltatune
