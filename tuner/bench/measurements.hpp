#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/engine/engine.hpp"
#include "tuner/bench/passes.hpp"
#include "tuner/bench/work.hpp"
#include "tuner/workloads/op_benchmark.hpp"

namespace deltatune {

/// One row of the benchmark.
struct Measurement {
  std::string name;
  int tokens = 0;
  Work work;
  std::string label;
  int runs = 0;  ///< Of an operation: how often a prefill runs it.

  /// The result owns what it needs. Operations are checked against their oracle first, and a wrong one
  /// throws.
  std::function<BatchStopwatch()> start;
  bool is_pass = false;  ///< Through the whole model, on the device.
};

/// Everything that `bench` can measure on one model. Nothing is loaded until a row starts.
class Measurements {
 public:
  Measurements(Device& device, std::string model, Plan plan);

  [[nodiscard]] std::vector<Measurement> rows(const std::vector<int>& lengths);

 private:
  enum class Setup { tuned, defaults, with_mtp_block };

  Passes passes(Setup setup);
  void add_drafts(std::vector<Measurement>& rows, const std::vector<int>& lengths);
  [[nodiscard]] bool fits_the_card(int sequences) const;
  void add_mixers(std::vector<Measurement>& rows, int tokens);
  void add_experts(std::vector<Measurement>& rows, const std::vector<int>& lengths);
  void add_operations(std::vector<Measurement>& rows, int tokens);

  using MakeWorkload = std::function<std::unique_ptr<OpBenchmark>(const Problem&)>;
  [[nodiscard]] Measurement operation(std::string name, const Key& size, MakeWorkload make) const;

  Device& device_;
  std::string model_;
  Plan plan_;
  std::shared_ptr<const DeviceWeights> weights_;
  std::unique_ptr<Backend> engine_;
  Setup setup_{};  ///< Of `engine_`.
  std::optional<MtpTypes> block_;
};

}  // namespace deltatune
