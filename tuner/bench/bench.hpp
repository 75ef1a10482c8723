#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

struct BenchOptions {
  std::string model = "0.8B";
  std::vector<int> lengths{128, 520, 2048, 8192, 32768};
  std::string profile;
  std::string out;
  std::vector<std::string> benchmark_flags;  ///< Google Benchmark's own.
  std::vector<std::string> settings;
  std::string benchmark_out;  ///< Google Benchmark's flag, taken over so that it is written as `out` is.
  std::string benchmark_out_format = "json";
  int device = 0;  ///< This and the next two are for the jobs, which open the card through the public API.
  std::optional<int> arch;
  int max_memory_mib = 0;
  std::string draft =
      "off";  ///< For the jobs too. Random weights repeat themselves, which would flatter lookup.
  bool against_defaults = false;  ///< In place of the rows.
};

/// Called once the options have been checked.
using OpenDevice = std::function<std::unique_ptr<Device>()>;

/// Prints a table. A row that fails is marked as such in the results, and the first failure is thrown at the
/// end.
void run_benchmarks(const BenchOptions& options, const OpenDevice& open_device, const Warn& warn);

}  // namespace deltatune
