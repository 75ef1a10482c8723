#include "runtime/scheduler/step_loop.hpp"

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// Beside one for each running request: for those that have left the batch, and whose callbacks lag behind.
constexpr std::size_t spare_callback_threads = 16;

}  // namespace

StepLoop::StepLoop(Backend& backend, const Lexicon& lexicon, int max_positions,
                   const SchedulerOptions& options, SteppedBy stepped_by)
    : lexicon_(lexicon), max_positions_(max_positions), batch_(backend, options, max_positions) {
  if (options.max_sequences < 1)
    throw bad_input("max_sequences is {}; give 1 or more", options.max_sequences);
  if (options.prompt_tokens_per_step < 1) {
    throw bad_input("prompt_tokens_per_step is {}; give 1 or more", options.prompt_tokens_per_step);
  }
  if (stepped_by == SteppedBy::caller) return;
  callbacks_.emplace(options.max_sequences + spare_callback_threads);
  thread_ = std::thread([this] {
    while (await_work()) step();
  });
}

StepLoop::~StepLoop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
  {
    const std::lock_guard lock(mutex_);
    batch_.add(arrivals_);
  }
  batch_.cancel_all();
}

std::shared_ptr<OutputQueue> StepLoop::submit(std::vector<Token> prompt, CompletionOptions options,
                                              std::shared_ptr<OutputQueue> output) {
  if (!output) output = make_process_local<OutputQueue>(std::move(options.on_token));
  Orders order;
  order.push_back(make_order(std::move(prompt), options, output));
  {
    const std::lock_guard lock(mutex_);
    if (!stopping_) arrivals_.splice(arrivals_.end(), order);
    wake_.notify_one();
  }
  if (!order.empty()) output->cancel();
  return output;
}

void StepLoop::step() {
  std::unique_lock lock(mutex_);
  statistics_.waiting += static_cast<int>(arrivals_.size());
  batch_.add(arrivals_);
  lock.unlock();

  Deliveries deliveries = batch_.step();
  const SchedulerStatistics latest = batch_.statistics();

  // Before the deliveries, so that whoever has waited for a request finds it counted.
  lock.lock();
  statistics_ = latest;
  lock.unlock();
  if (callbacks_) return callbacks_->send(std::move(deliveries));
  for (const std::shared_ptr<OutputQueue>& output : deliveries) output->deliver();
}

SchedulerStatistics StepLoop::statistics() const {
  const std::lock_guard lock(mutex_);
  SchedulerStatistics all = statistics_;
  all.waiting += static_cast<int>(arrivals_.size());
  return all;
}

Order StepLoop::make_order(std::vector<Token> prompt, const CompletionOptions& options,
                           std::shared_ptr<OutputQueue> output) const {
  // The last token is never appended.
  const std::size_t length = prompt.size() + std::max(options.max_tokens, 1) - 1;
  Generator generator(lexicon_, options, prompt);
  return {.output = std::move(output),
          .generator = std::move(generator),
          .input = std::move(prompt),
          .capacity = static_cast<int>(std::min<std::size_t>(length, max_positions_)),
          .wants_prompt_logits = options.prompt_logits};
}

/// False once it is time to stop.
bool StepLoop::await_work() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [&] { return stopping_ || !arrivals_.empty() || !batch_.empty(); });
  return !stopping_;
}

}  // namespace deltatune
