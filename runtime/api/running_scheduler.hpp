#pragma once

#include "deltatune/scheduler.hpp"
#include "runtime/api/reply_builder.hpp"
#include "runtime/serve/step_loop.hpp"

namespace deltatune {

/// `token` is null for what was held back until the reply's end. False stops the reply.
using OnReplyDelta = std::function<bool(const GeneratedToken* token, const ReplyDelta& delta)>;

/// What stands behind a Scheduler, or behind a turn that takes its own steps.
struct RunningScheduler {
  static RunningScheduler& of(Scheduler& scheduler) { return *scheduler.running_; }

  RunningScheduler(std::shared_ptr<const LoadedModel> loaded, const SchedulerOptions& options,
                   SteppedBy stepped_by);

  /// As StepLoop::submit, but checks the prompt.
  RequestHandle submit(std::vector<Token> prompt, CompletionOptions options,
                       std::shared_ptr<OutputQueue> output = nullptr);

  /// The request's builder has the whole reply once the request has ended.
  RequestHandle submit(ChatRequest request, OnReplyDelta on_delta);

  std::shared_ptr<const LoadedModel> model;
  StepLoop loop;
};

}  // namespace deltatune
