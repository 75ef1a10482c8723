#include "deltatune/scheduler.hpp"

#include "runtime/api/running_scheduler.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// Left to wait, such a request would hold up those behind it until all the others had ended.
void refuse_if_beyond_the_card(const LoadedModel& model, std::size_t prompt_tokens) {
  if (!model.device) return;
  const MemoryInfo& memory = model.info.memory;
  const std::size_t bytes = memory.per_sequence + prompt_tokens * memory.per_token;
  if (memory.weights + memory.scratch + bytes <= model.device->info().total_memory) return;
  throw unavailable(
      "a prompt of {} tokens takes {} MiB, which is more than the card has beside the model; shorten it",
      prompt_tokens, bytes >> 20);
}

/// Consumes a chat request's tokens.
struct ReplyStream {
  bool on_token(const GeneratedToken& next) {
    builder->push(next.token, next.text);
    wanted = on_delta(&next, builder->take_delta());
    return wanted && !builder->met_stop_string();
  }

  void on_end(StopReason reason) const {
    builder->finish(reason);
    const ReplyDelta rest = builder->take_delta();
    if (wanted && reason != StopReason::cancelled && !rest.empty()) on_delta(nullptr, rest);
  }

  std::shared_ptr<ReplyBuilder> builder;
  OnReplyDelta on_delta;
  bool wanted = true;
};

}  // namespace

RunningScheduler::RunningScheduler(std::shared_ptr<const LoadedModel> loaded, const SchedulerOptions& options,
                                   SteppedBy stepped_by)
    : model(std::move(loaded)),
      loop({*model->backend, *model->prefixes, model->vocab, model->shape.max_positions, model->drafts},
           options, stepped_by) {}

RequestHandle RunningScheduler::submit(std::vector<Token> prompt, CompletionOptions options,
                                       std::shared_ptr<OutputQueue> output) {
  model->check_prompt(prompt);
  refuse_if_beyond_the_card(*model, prompt.size());
  return RequestHandle(loop.submit(std::move(prompt), std::move(options), std::move(output)));
}

RequestHandle RunningScheduler::submit(ChatRequest request, OnReplyDelta on_delta) {
  auto stream = std::make_shared<ReplyStream>(ReplyStream{std::move(request.builder), std::move(on_delta)});
  OnGenerated on_token = std::bind_front(&ReplyStream::on_token, stream);
  OutputQueue::OnEnd on_end = std::bind_front(&ReplyStream::on_end, std::move(stream));
  return submit(std::move(request.prompt), std::move(request.options),
                make_process_local<OutputQueue>(std::move(on_token), std::move(on_end)));
}

RequestHandle::RequestHandle(std::shared_ptr<OutputQueue> output) : output_(std::move(output)) {}

// The copy keeps the queue alive if this handle is one that the callback holds.
void RequestHandle::cancel() const { std::shared_ptr(output_)->cancel(); }
Completion RequestHandle::wait() const { return std::shared_ptr(output_)->wait(); }
bool RequestHandle::wait_for(std::chrono::milliseconds patience) const { return output_->wait_for(patience); }
void RequestHandle::when_ended(std::function<void()> callback) const {
  output_->when_ended(std::move(callback));
}

ChatHandle::ChatHandle(RequestHandle request, std::shared_ptr<const ReplyBuilder> builder)
    : RequestHandle(std::move(request)), builder_(std::move(builder)) {}

Reply ChatHandle::wait() const { return builder_->reply(RequestHandle::wait()); }

Scheduler::Scheduler(const Model& model, const SchedulerOptions& options) {
  model.loaded_->process.refuse_if_inherited();
  running_ = make_process_local<RunningScheduler>(model.loaded_, options, SteppedBy::own_thread);
}

Scheduler::Scheduler(Scheduler&& other) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&& other) noexcept = default;
Scheduler::~Scheduler() = default;

RequestHandle Scheduler::submit(std::vector<Token> prompt, CompletionOptions options) {
  return running_->submit(std::move(prompt), std::move(options));
}

ChatHandle Scheduler::submit_chat(std::string_view messages, ReplyOptions options) {
  ChatRequest request = make_chat_request(*running_->model, chat::parse_chat(messages), options);
  std::shared_ptr<const ReplyBuilder> builder = request.builder;
  options.constraint.reset();
  OnReplyDelta on_delta = [options = std::move(options)](const GeneratedToken* /*token*/,
                                                         const ReplyDelta& delta) {
    return pass_on(delta, options);
  };
  return {running_->submit(std::move(request), std::move(on_delta)), std::move(builder)};
}

SchedulerStatistics Scheduler::statistics() const {
  running_->model->process.refuse_if_inherited();
  SchedulerStatistics statistics = running_->loop.statistics();
  statistics.token_capacity = running_->model->token_capacity;
  statistics.experts = running_->model->backend->expert_statistics();
  return statistics;
}

}  // namespace deltatune
