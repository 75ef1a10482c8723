#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "deltatune/error.hpp"
#include "tuner/compare/verdict.hpp"

namespace deltatune {

constexpr int results_format_version = 1;

/// All the repetitions and aggregates of one benchmark.
struct Benchmark {
  std::string name;              ///< Without what only says how it was timed, such as "/manual_time".
  std::optional<Estimate> time;  ///< Empty if it was skipped or failed.
  bool failed = false;           ///< In any of its repetitions.
  std::string label;             ///< Or why it has no time.
  double teraflops = 0;          ///< This counter and the next two are 0 where the file has none.
  double gigabytes_per_second = 0;
  double runs = 0;
};

/// One file of Google Benchmark's JSON, from `deltatune bench` or any other program.
struct Results {
  std::string file;
  std::map<std::string, std::string, std::less<>> context;
  std::vector<Benchmark> benchmarks;  ///< In the file's order.

  /// From the context. Empty if it is not there.
  [[nodiscard]] std::string fact(std::string_view key) const;

  /// On that fact, in either letter case: `--model 0.8b` is 0.8B.
  [[nodiscard]] bool agrees_with(const Results& other, std::string_view key) const;

  /// The timed benchmarks named FAMILY/N, by N.
  [[nodiscard]] std::map<int, Benchmark> series(std::string_view family) const;

  /// Each NAME of operation/NAME/N, in the file's order. A part of an operation is OPERATION:MORE.
  [[nodiscard]] std::vector<std::string> operations() const;
};

/// The file is sound JSON, but of another kind.
class NotResults : public Error {
 public:
  using Error::Error;
};

Results parse_results(std::string_view text, const std::string& file);
Results read_results(const std::filesystem::path& path);

}  // namespace deltatune
