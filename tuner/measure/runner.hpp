#pragma once

#include <functional>
#include <memory>

#include "tuner/measure/harness.hpp"

namespace deltatune {

/// Runs trials on a harness, and announces each activity before it starts.
class TrialRunner {
 public:
  TrialRunner(Harness& harness, CompilePool& pool, std::function<void(const WorkerActivity&)> announce)
      : harness_(harness), pool_(pool), announce_(std::move(announce)) {}

  /// Throws only if the subject cannot be set up. After Fault::crashed the process is of no more use.
  Report run(const Trial& trial);

 private:
  void begin(WorkerActivity::Phase stage, std::size_t trial_config);
  void perform(const Trial& trial, Report& report);
  void race(const Trial& trial, Report& report);
  Outcome check(const Trial& trial, std::size_t trial_config);
  void check_repeats(const Trial& trial);
  Stopwatch stopwatch(const Trial& trial, std::size_t trial_config, int samples_in_a_row = 1);

  Harness& harness_;
  CompilePool& pool_;
  std::function<void(const WorkerActivity&)> announce_;
  WorkerActivity step_;
  Subject subject_;
  std::unique_ptr<Experiment> experiment_;
};

}  // namespace deltatune
