#include "tuner/worker/server.hpp"

#include <set>

#include "tuner/measure/runner.hpp"
#include "tuner/measure/timing.hpp"
#include "tuner/worker/wire.hpp"

namespace deltatune {
namespace {

class Server {
 public:
  Server(const OpenHarness& open_harness, Channel& channel)
      : channel_(channel),
        harness_(open_harness([this](const std::string& text) { notify(Notice::warning, text); })),
        pool_([this](const Compilation& compilation, bool ahead) { compile(compilation, ahead); }),
        runner_(*harness_, pool_, [this](const WorkerActivity& step) { notify(Notice::step, step); }) {}

  Message answer(Request request, const Message& content) {
    switch (request) {
      case Request::info:
        return harness_->info();
      case Request::has_energy_counter:
        return harness_->sensors().has_energy_counter();
      case Request::question:
        return harness_->answer(content.get<Description>());
      case Request::compile_ahead:
        compile_ahead(content.at(0).get<std::vector<Lookahead>>(),
                      content.at(1).get<std::set<std::string>>());
        break;
      case Request::trial:
        return runner_.run(content.get<Trial>());
    }
    return nullptr;
  }

 private:
  void notify(Notice notice, const Message& content) { channel_.send(encode(notice, content)); }

  void compile(const Compilation& compilation, bool ahead) {
    if (ahead) notify(Notice::compile_begun, compilation.label);
    const auto end = [&](const Compilation* done) { notify(Notice::compile_ended, done->label); };
    const std::unique_ptr<const Compilation, decltype(end)> ends_in_any_case(&compilation, end);
    compilation.run();
  }

  void compile_ahead(const std::vector<Lookahead>& lookaheads, const std::set<std::string>& suspects) {
    pool_.clear_queue();
    for (const auto& [subject, trial_config] : lookaheads) {
      for (Compilation& compilation : harness_->compilations(subject, trial_config)) {
        if (!suspects.contains(compilation.label)) pool_.compile_ahead(std::move(compilation));
      }
    }
  }

  Channel& channel_;
  std::unique_ptr<Harness> harness_;
  CompilePool pool_;
  TrialRunner runner_;
};

}  // namespace

void serve(const OpenHarness& open_harness, Channel& channel) {
  std::optional<Server> server;
  while (const auto line = channel.receive(Clock::time_point::max())) {
    try {
      if (!server) server.emplace(open_harness, channel);
      const Message request = Message::parse(*line);
      channel.send(encode(Notice::reply, server->answer(request.at(0).get<Request>(), request.at(1))));
    } catch (const Error& error) {
      channel.send(encode(Notice::error, Message::array({error.kind(), error.what()})));
    } catch (const std::exception& error) {
      channel.send(encode(Notice::error, Message::array({ErrorKind::unavailable, error.what()})));
    }
  }
}

}  // namespace deltatune
