#pragma once

#include <functional>
#include <memory>

#include "tuner/measure/lab.hpp"

namespace deltatune {

/// Runs trials on a lab, and announces each step before it takes it.
class TrialRunner {
 public:
  TrialRunner(Lab& lab, CompilePool& pool, std::function<void(const Step&)> announce)
      : lab_(lab), pool_(pool), announce_(std::move(announce)) {}

  /// Throws only if the subject cannot be set up. After Fault::crashed the process is of no more use.
  Report run(const Trial& trial);

 private:
  void begin(Step::Stage stage, std::size_t entrant);
  void perform(const Trial& trial, Report& report);
  void race(const Trial& trial, Report& report);
  Outcome check(const Trial& trial, std::size_t entrant);
  void check_repeats(const Trial& trial);
  Stopwatch stopwatch(const Trial& trial, std::size_t entrant, int samples_in_a_row = 1);

  Lab& lab_;
  CompilePool& pool_;
  std::function<void(const Step&)> announce_;
  Step step_;
  Subject subject_;
  std::unique_ptr<Experiment> experiment_;
};

}  // namespace deltatune
