#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tuner/measure/harness.hpp"
#include "tuner/measure/timing.hpp"
#include "tuner/worker/process.hpp"

namespace deltatune {

/// The timeout of each phase of a trial.
struct Deadlines {
  Clock::duration set_up = std::chrono::minutes(15);
  Clock::duration compile = std::chrono::minutes(2);
  Clock::duration run = std::chrono::seconds(20);
  Clock::duration run_end_to_end = std::chrono::minutes(10);
};

/// How long a trial waited for each part of its work.
struct TrialTimes {
  Clock::duration compile{}, check{}, timing{}, whole{};
};

/// The caller's time budget ran out, through no fault of any config.
class OutOfTime : public std::runtime_error {
 public:
  OutOfTime() : std::runtime_error("the budget is spent") {}
};

/// The worker failed before it reached any config: no card, no memory for the subject, and the like.
class SetUpFailed : public Error {
 public:
  using Error::Error;
};

/// Starts a worker process that serves a harness.
using StartWorker = std::function<std::unique_ptr<Process>()>;

/// For a caller that has never started the driver.
StartWorker fork_worker(OpenHarness open_harness);

/// Runs a harness in a worker process, which is restarted whenever a candidate crashes or hangs it.
class Worker {
 public:
  Worker(StartWorker start_worker, Deadlines deadlines, Warn warn)
      : start_worker_(std::move(start_worker)), deadlines_(deadlines), warn_(std::move(warn)) {}

  DeviceInfo info();
  bool has_energy_counter();
  Description ask(const Description& question);

  /// From the next trial on, spare cores compile for these, in order, and for no others.
  void compile_ahead(std::vector<Lookahead> lookaheads);

  /// A crash or a hang is reported as a fault, not thrown.
  Report run(const Trial& trial, Clock::time_point give_up = Clock::time_point::max());

  /// Of the trials since the last call.
  TrialTimes take_times() { return std::exchange(times_, {}); }

 private:
  /// The reply, or else the fault that ended the process and what it was doing then.
  struct Exchange {
    std::string reply;
    Fault fault = Fault::none;
    std::string detail;
    WorkerActivity step;
  };

  Exchange exchange(const std::string& request, Clock::duration run_limit, Clock::time_point give_up);
  std::string reply_to(const std::string& request);
  void start();

  StartWorker start_worker_;
  Deadlines deadlines_;
  Warn warn_;
  TrialTimes times_;
  std::unique_ptr<Process> process_;
  std::optional<std::vector<Lookahead>> lookaheads_;
  bool compiles_ahead_ = false;      ///< The current process has been sent the lookaheads.
  std::set<std::string> compiling_;  ///< Background compilations in progress.
  std::set<std::string> suspects_;   ///< Were being compiled ahead when a process died.
};

}  // namespace deltatune
