#include <atomic>
#include <charconv>
#include <cstdio>
#include <string_view>

#include "runtime/support/errors.hpp"
#include "runtime/support/parallel.hpp"
#include "tuner/search/replay.hpp"

namespace deltatune {
namespace {

constexpr std::string_view usage = "usage: search_replay FILE.json [--seeds N]";

int parse_seeds(std::string_view text) {
  int seeds = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, seeds).ptr != end || seeds < 1) {
    throw bad_input("--seeds {}: give a positive whole number", text);
  }
  return seeds;
}

void replay(const std::vector<std::string_view>& arguments) {
  std::string_view file;
  int seeds = 200;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--help" || argument == "-h") return fmt::print("{}\n", usage);
    if (argument == "--seeds" && i + 1 < arguments.size()) {
      seeds = parse_seeds(arguments[++i]);
    } else if (argument.starts_with("--seeds=")) {
      seeds = parse_seeds(argument.substr(argument.find('=') + 1));
    } else if (file.empty() && !argument.starts_with('-')) {
      file = argument;
    } else {
      throw bad_input("did not expect {}; {}", argument, usage);
    }
  }
  if (file.empty()) throw bad_input("{}", usage);

  const MeasuredSpace measured = read_measured_space(file);
  const auto mean_of = [&](Strategy strategy) {
    std::atomic<std::int64_t> total = 0;
    parallel_for(seeds,
                 [&](std::size_t seed) { total += evaluations_to_near_best(measured, seed, strategy); });
    return static_cast<double>(total) / seeds;
  };
  fmt::print("{{\"mean_evaluations\": {}, \"random\": {}, \"hill_climbing\": {}}}\n",
             mean_of(Strategy::tuner), mean_of(Strategy::random), mean_of(Strategy::hill_climbing));
  if (std::fflush(stdout) != 0) throw unavailable("cannot write to standard output");
}

}  // namespace
}  // namespace deltatune

int main(int argc, char** argv) {
  try {
    deltatune::replay({argv + 1, argv + argc});
    return 0;
  } catch (const deltatune::Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return static_cast<int>(error.kind());
  }
}
