#include "tuner/measure/runner.hpp"

#include <algorithm>
#include <cmath>

#include "tuner/measure/blocks.hpp"
#include "tuner/measure/timing.hpp"

namespace deltatune {
namespace {

constexpr int min_repeats = 5;
constexpr int max_repeats = 200;
constexpr std::chrono::milliseconds time_for_repeats(60);

Samples take_samples(const Stopwatch& stopwatch, int count) {
  Samples samples(count);
  std::ranges::generate(samples, std::cref(stopwatch));
  return samples;
}

}  // namespace

Report TrialRunner::run(const Trial& trial) {
  if (!experiment_ || subject_ != trial.subject) {
    begin(WorkerActivity::Phase::set_up, 0);
    experiment_ = nullptr;
    experiment_ = harness_.set_up(trial.subject);
    subject_ = trial.subject;
  }
  Report report;
  try {
    perform(trial, report);
  } catch (const Rejected& rejected) {
    report = {rejected.fault, step_.trial_config, rejected.what()};
    experiment_ = nullptr;  // A wrong kernel may also have overwritten the inputs.
  } catch (const std::exception& error) {
    const Fault fault = step_.stage == WorkerActivity::Phase::compile ? Fault::not_compiled : Fault::refused;
    report = {harness_.is_usable() ? fault : Fault::crashed, step_.trial_config, error.what()};
  }
  return report;
}

void TrialRunner::begin(WorkerActivity::Phase stage, std::size_t trial_config) {
  step_ = {stage, trial_config};
  announce_(step_);
}

void TrialRunner::perform(const Trial& trial, Report& report) {
  // Listing the kernels of an end-to-end subject takes about as long as setting it up.
  for (std::size_t trial_config = 0; trial_config < trial.trial_configs.size() && !trial.subject.end_to_end;
       ++trial_config) {
    begin(WorkerActivity::Phase::compile, trial_config);
    pool_.finish(harness_.compilations(trial.subject, trial.trial_configs[trial_config]));
  }
  switch (trial.task) {
    case Trial::Task::screen:
      report.error = check(trial, 0).error;
      report.samples = {trial.samples > 0 ? take_samples(stopwatch(trial, 0, trial.samples), trial.samples)
                                          : time_alone(stopwatch(trial, 0), trial.best_ms)};
      break;
    case Trial::Task::race:
    case Trial::Task::sustain:
    case Trial::Task::meter:
      race(trial, report);
      break;
    case Trial::Task::repeat:
      check_repeats(trial);
      break;
  }
}

void TrialRunner::race(const Trial& trial, Report& report) {
  std::vector<Stopwatch> stopwatches;
  for (std::size_t trial_config = 0; trial_config < trial.trial_configs.size(); ++trial_config) {
    if (trial.subject.end_to_end) report.error = check(trial, trial_config).error;
    stopwatches.push_back(stopwatch(trial, trial_config));
  }
  const Sensors& sensors = harness_.sensors();
  if (trial.task == Trial::Task::race) {
    report.samples = time_interleaved(stopwatches, experiment_->race_limits());
    // The card's power reading lags, and would mostly reflect earlier trials.
    report.loads.assign(stopwatches.size(), {.megahertz = sensors.load().megahertz});
  } else {
    const bool metered = trial.task == Trial::Task::meter;
    for (const Blocks& blocks :
         metered ? meter_sustained(stopwatches, sensors) : time_sustained(stopwatches, sensors)) {
      report.samples.push_back(blocks.ms);
      report.loads.push_back(blocks.load);
      if (metered) report.millijoules.push_back(blocks.millijoules);
    }
  }
  report.disturbance = sensors.disturbance();
}

Outcome TrialRunner::check(const Trial& trial, std::size_t trial_config) {
  begin(WorkerActivity::Phase::run, trial_config);
  const Outcome outcome = experiment_->check(trial.trial_configs.at(trial_config));
  if (!std::isfinite(outcome.error)) throw Rejected(Fault::not_finite, "a value is not finite, or unwritten");
  if (!outcome.correct()) {
    throw Rejected(Fault::wrong, fmt::format("error {:.3g}, limit {:.3g}", outcome.error, outcome.tolerance));
  }
  return outcome;
}

void TrialRunner::check_repeats(const Trial& trial) {
  const std::uint64_t digest = check(trial, 0).digest;
  const auto end = Clock::now() + time_for_repeats;
  for (int run = 2; run <= min_repeats || (run <= max_repeats && Clock::now() < end); ++run) {
    if (check(trial, 0).digest != digest) {
      throw Rejected(Fault::not_repeatable, fmt::format("run {} gave other bits than the first", run));
    }
  }
}

Stopwatch TrialRunner::stopwatch(const Trial& trial, std::size_t trial_config, int samples_in_a_row) {
  begin(WorkerActivity::Phase::run, trial_config);
  return [this, trial_config,
          sample = experiment_->stopwatch(trial.trial_configs.at(trial_config), samples_in_a_row)] {
    begin(WorkerActivity::Phase::run, trial_config);
    const double ms = sample();
    if (!std::isfinite(ms) || ms <= 0) throw Rejected(Fault::refused, fmt::format("it took {} ms", ms));
    return ms;
  };
}

}  // namespace deltatune
