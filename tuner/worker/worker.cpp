#include "tuner/worker/worker.hpp"

#include "tuner/worker/server.hpp"
#include "tuner/worker/wire.hpp"

namespace deltatune {

DeviceInfo Worker::info() { return Message::parse(ask(encode(Request::info, nullptr))).get<DeviceInfo>(); }

std::vector<Candidate> Worker::candidates(const Key& key) {
  return Message::parse(ask(encode(Request::candidates, key))).get<std::vector<Candidate>>();
}

void Worker::compile_ahead(std::vector<Key> keys) {
  keys_ahead_ = std::move(keys);
  compiles_ahead_ = false;
}

Report Worker::run(const Trial& trial, Clock::time_point give_up) {
  const std::string request = encode(Request::trial, trial);
  const auto run_limit = trial.subject.whole_model ? deadlines_.run_whole_model : deadlines_.run;
  Exchange result;
  if (keys_ahead_ && !(process_ && compiles_ahead_)) {
    const Message content = Message::array({*keys_ahead_, suspects_});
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
    if (result.step.stage == Step::Stage::set_up) throw SetUpFailed(ErrorKind::unavailable, result.detail);
    return {result.fault, result.step.entrant, result.detail};
  }
  auto report = Message::parse(result.reply).get<Report>();
  if (report.fault == Fault::crashed) process_.reset();
  return report;
}

std::string Worker::ask(const std::string& request) {
  const Exchange result = exchange(request, deadlines_.run, Clock::time_point::max());
  if (result.fault != Fault::none) throw SetUpFailed(ErrorKind::unavailable, result.detail);
  return result.reply;
}

void Worker::start() {
  process_.emplace([this](Channel& channel) { serve(open_lab_, channel); });
  compiles_ahead_ = false;
  compiling_.clear();
}

Worker::Exchange Worker::exchange(const std::string& request, Clock::duration run_limit,
                                  Clock::time_point give_up) {
  if (Clock::now() >= give_up) throw OutOfTime();
  if (!process_) start();
  Channel& channel = process_->channel();
  channel.send(request);

  Step step;
  Clock::duration limit = deadlines_.set_up;
  Clock::time_point deadline = Clock::now() + limit;
  while (const auto line = channel.receive(std::min(deadline, give_up))) {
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
        step = content.get<Step>();
        limit = step.stage == Step::Stage::compile ? deadlines_.compile : deadlines_.set_up;
        if (step.stage == Step::Stage::run) limit = run_limit;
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
