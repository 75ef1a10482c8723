#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "deltatune/error.hpp"
#include "tuner/report/verdict.hpp"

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

/// What was measured, and on what. Letter case does not matter: `--model 0.8b` is 0.8B.
struct BenchSetup {
  std::string gpu, emulated, model, settings;
  std::string shape;  ///< Tells apart two models of one name, where both results give it.

  [[nodiscard]] bool has_card_of(const BenchSetup& other) const;
  [[nodiscard]] bool is_same(const BenchSetup& other) const;

  /// A result that names no model may be of any.
  [[nodiscard]] bool has_other_model_than(const BenchSetup& other) const;
};

/// One file of Google Benchmark's JSON, from `deltatune bench` or any other program.
struct Results {
  std::string file;
  std::map<std::string, std::string, std::less<>> context;
  std::vector<Benchmark> benchmarks;  ///< In the file's order.

  /// From the context. Empty if it is not there.
  [[nodiscard]] std::string fact(std::string_view key) const;

  [[nodiscard]] BenchSetup setup() const;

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
