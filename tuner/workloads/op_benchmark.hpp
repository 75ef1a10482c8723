#pragma once

#include "kernels/model/launch.hpp"
#include "runtime/ops/operands.hpp"
#include "tuner/workloads/device_data.hpp"
#include "tuner/workloads/oracles.hpp"
#include "tuner/workloads/synthetic_sequences.hpp"
#include "tuner/workloads/workload.hpp"

namespace deltatune {

/// The base of all operation benchmarks: owns buffers, runs a choice in poisoned scratch, compares samples of
/// the output, and times.
class OpBenchmark : public Workload {
 public:
  Outcome check(const Choice& choice) override;
  Stopwatch stopwatch(const Choice& choice) override { return batch_stopwatch(choice).sample; }
  BatchStopwatch batch_stopwatch(const Choice& choice);

  /// As `check`, without comparing: the hash of what one run writes, and how much of it is not finite.
  kernels::Digest::Totals digest(const Choice& choice);

  /// Of the last check, in detail.
  [[nodiscard]] const oracle::Deviation& output_deviation() const { return output_deviation_; }
  [[nodiscard]] const oracle::Deviation& state_deviation() const { return state_deviation_; }

 protected:
  /// Part of the answer, judged as one: the values at several places, one after the other.
  struct Sample {
    std::vector<DeviceSpan> places;
    oracle::Values expected;

    void add(const DeviceSpan& buffer, std::size_t first, const oracle::Values& values);
  };

  OpBenchmark(Device& device, Problem problem);

  /// The operands of the `run`th of several runs timed together. Each may use another copy of the weights.
  [[nodiscard]] virtual Operands operands(int run) const = 0;
  [[nodiscard]] virtual int runs_timed_together() const { return 6; }

  /// The answer that a choice is held to.
  [[nodiscard]] virtual const std::vector<Sample>& output_samples(const Choice& /*choice*/) {
    return output_samples_;
  }

  /// Puts back what a run changes, and poisons what it should write.
  virtual void prepare() = 0;

  DeviceSpan allocate(DataType type, std::size_t count);
  DeviceSpan upload(const Pattern& pattern, std::size_t count = 0);
  [[nodiscard]] DeviceSpan span_of(DataType type, void* data, std::size_t count) const;

  /// The problem's sequences, each with a state for one layer of the kind. Only the last one's is checked.
  void start_sequences(LayerKind kind, int tokens, int position);

  /// Allocates rows of this width for all sequences, and returns the last sequence's.
  DeviceSpan allocate_rows(std::size_t width);
  DeviceSpan upload_rows(const Pattern& pattern, std::size_t width);
  [[nodiscard]] Half* first_of_all(const DeviceSpan& last_rows) const {
    return last_rows.as<Half>() - (problem_.key.sequences - 1) * last_rows.count;
  }

  Device& device_;
  Problem problem_;
  DataType half_ = problem_.target.half_type();
  std::unique_ptr<SyntheticSequences> sequences_;
  const kernels::SequenceInfo* device_infos_ = nullptr;

  std::vector<DeviceSpan> results_;  ///< All that a run writes.
  std::vector<Sample> output_samples_, state_samples_;

 private:
  void get_ready(const Choice& choice);
  void enqueue(const Choice& choice, std::byte* scratch, int run);
  static oracle::Deviation compare(const std::vector<Sample>& samples);

  std::vector<Buffer> buffers_;
  std::shared_ptr<Buffer> scratch_;  ///< Shared with the stopwatches that were recorded with it.
  std::size_t scratch_bytes_ = 0;
  DeviceSpan totals_;
  oracle::Deviation output_deviation_, state_deviation_;
};

}  // namespace deltatune
