#include "deltatune/scheduler.hpp"

#include "runtime/api/loaded_model.hpp"
#include "runtime/scheduler/step_loop.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

/// What stands behind a Scheduler.
struct RunningScheduler {
  RunningScheduler(std::shared_ptr<const LoadedModel> loaded, const SchedulerOptions& options)
      : model(std::move(loaded)),
        loop(*model->backend, model->lexicon, model->shape.max_positions, options) {}

  /// Left to wait, such a request would hold up those behind it until all the others had ended.
  void refuse_if_beyond_the_card(int capacity) const {
    if (!model->device) return;
    const MemoryInfo& memory = model->info.memory;
    const std::size_t bytes = memory.per_sequence + capacity * memory.per_token;
    if (memory.weights + memory.scratch + bytes <= model->device->info().total_memory) return;
    throw unavailable(
        "a request of {} tokens takes {} MiB, which is more than the card has beside the model; shorten the "
        "prompt or lower max_tokens",
        capacity, bytes >> 20);
  }

  std::shared_ptr<const LoadedModel> model;
  StepLoop loop;
};

RequestHandle::RequestHandle(std::shared_ptr<Mailbox> mailbox) : mailbox_(std::move(mailbox)) {}

// The copy keeps the mailbox alive if this handle is one that the callback holds.
void RequestHandle::cancel() const { std::shared_ptr(mailbox_)->cancel(); }
Completion RequestHandle::wait() const { return mailbox_->wait(); }
bool RequestHandle::wait_for(std::chrono::milliseconds patience) const {
  return mailbox_->wait_for(patience);
}
void RequestHandle::when_ended(std::function<void()> callback) const {
  mailbox_->when_ended(std::move(callback));
}

Scheduler::Scheduler(const Model& model, const SchedulerOptions& options)
    : running_(std::make_unique<RunningScheduler>(model.loaded_, options)) {}
Scheduler::Scheduler(Scheduler&& other) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&& other) noexcept = default;
Scheduler::~Scheduler() = default;

RequestHandle Scheduler::submit(std::vector<Token> prompt, CompletionOptions options) {
  running_->model->check_prompt(prompt);
  running_->refuse_if_beyond_the_card(running_->loop.capacity_for(prompt.size(), options.max_tokens));
  return RequestHandle(running_->loop.submit(std::move(prompt), std::move(options)));
}

}  // namespace deltatune
