#include "tuner/worker/worker.hpp"

#include "tuner/worker/server.hpp"
#include "tuner/worker/wire.hpp"

namespace deltatune {
namespace {

/// A trial's first run is its check, and the later ones are timed.
Clock::duration* account_for(const WorkerActivity& step, const Clock::duration* before, TrialTimes& times) {
  if (step.stage != WorkerActivity::Phase::run)
    return step.stage == WorkerActivity::Phase::compile ? &times.compile : nullptr;
  return before == &times.check || before == &times.timing ? &times.timing : &times.check;
}

}  // namespace

StartWorker fork_worker(OpenHarness open_harness) {
  return [open = std::move(open_harness)] {
    return std::make_unique<Process>([&](Channel& channel) { serve(open, channel); });
  };
}

DeviceInfo Worker::info() { return decode<DeviceInfo>(reply_to(encode(Request::info, nullptr))); }

bool Worker::has_energy_counter() {
  return decode<bool>(reply_to(encode(Request::has_energy_counter, nullptr)));
}

Description Worker::ask(const Description& question) {
  return decode<Description>(reply_to(encode(Request::question, question)));
}

void Worker::compile_ahead(std::vector<Lookahead> lookaheads) {
  lookaheads_ = std::move(lookaheads);
  compiles_ahead_ = false;
}

Report Worker::run(const Trial& trial, Clock::time_point give_up) {
  const std::string request = encode(Request::trial, trial);
  const auto run_limit = trial.subject.end_to_end ? deadlines_.run_end_to_end : deadlines_.run;
  Exchange result;
  if (lookaheads_ && !(process_ && compiles_ahead_)) {
    const Message content = Message::array({*lookaheads_, suspects_});
    result = exchange(encode(Request::compile_ahead, content), run_limit, give_up);
    compiles_ahead_ = true;
  }
  if (result.fault == Fault::none) result = exchange(request, run_limit, give_up);
  if (result.fault == Fault::crashed && !compiling_.empty()) {
    // The compiler may have crashed on another candidate's kernel. Try again with nothing else going on.
    suspects_.merge(compiling_);
    result = exchange(request, run_limit, give_up);
  }

  if (result.fault != Fault::none) {
    if (result.step.stage == WorkerActivity::Phase::set_up)
      throw SetUpFailed(ErrorKind::unavailable, result.detail);
    return {result.fault, result.step.trial_config, result.detail};
  }
  auto report = decode<Report>(result.reply);
  if (report.fault == Fault::crashed) process_.reset();
  return report;
}

std::string Worker::reply_to(const std::string& request) {
  const Exchange result = exchange(request, deadlines_.run, Clock::time_point::max());
  if (result.fault != Fault::none) throw SetUpFailed(ErrorKind::unavailable, result.detail);
  return result.reply;
}

void Worker::start() {
  process_ = start_worker_();
  compiles_ahead_ = false;
  compiling_.clear();
}

Worker::Exchange Worker::exchange(const std::string& request, Clock::duration run_limit,
                                  Clock::time_point give_up) {
  if (Clock::now() >= give_up) throw OutOfTime();
  if (!process_) start();
  Channel& channel = process_->channel();
  channel.send(request);

  WorkerActivity step;
  Clock::duration limit = deadlines_.set_up;
  Clock::time_point deadline = Clock::now() + limit;
  Clock::duration* account = nullptr;
  const auto receive = [&] {
    const auto start = Clock::now();
    auto line = channel.receive(std::min(deadline, give_up));
    const auto waited = Clock::now() - start;
    times_.whole += waited;
    if (account != nullptr) *account += waited;
    return line;
  };
  while (const auto line = receive()) {
    const Message message = Message::parse(*line);
    const Message& content = message.at(1);
    switch (message.at(0).get<Notice>()) {
      case Notice::reply:
        return {content.dump()};
      case Notice::error:
        process_.reset();
        throw SetUpFailed(content.at(0).get<ErrorKind>(), content.at(1).get<std::string>());
      case Notice::warning:
        warn_(content.get<std::string>());
        break;
      case Notice::step:
        step = content.get<WorkerActivity>();
        account = account_for(step, account, times_);
        limit = step.stage == WorkerActivity::Phase::compile ? deadlines_.compile : deadlines_.set_up;
        if (step.stage == WorkerActivity::Phase::run) limit = run_limit;
        deadline = Clock::now() + limit;
        break;
      case Notice::compile_begun:
        compiling_.insert(content.get<std::string>());
        break;
      case Notice::compile_ended:
        compiling_.erase(content.get<std::string>());
        break;
    }
  }

  const bool died = channel.is_closed();
  const std::string ending = process_->stop();
  process_.reset();
  if (died) return {"", Fault::crashed, "the worker process ended: " + ending, step};
  if (give_up < deadline) throw OutOfTime();
  const double seconds = std::chrono::duration<double>(limit).count();
  return {"", Fault::timed_out, fmt::format("the worker process gave no answer in {:g} s", seconds), step};
}

}  // namespace deltatune
