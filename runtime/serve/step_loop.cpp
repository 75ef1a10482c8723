#include "runtime/serve/step_loop.hpp"

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// Beside two for each running request, for its tokens and its mask: for those that have left the batch, and
/// whose callbacks lag behind.
constexpr std::size_t spare_callback_threads = 16;

}  // namespace

StepLoop::StepLoop(const ServedModel& model, const SchedulerOptions& options, SteppedBy stepped_by)
    : vocab_(model.vocab), batch_(model, options) {
  if (options.max_sequences < 1)
    throw bad_input("max_sequences is {}; give 1 or more", options.max_sequences);
  if (options.prompt_tokens_per_step < 1) {
    throw bad_input("prompt_tokens_per_step is {}; give 1 or more", options.prompt_tokens_per_step);
  }
  if (stepped_by == SteppedBy::caller) return;
  callbacks_.emplace(std::size_t{2} * options.max_sequences + spare_callback_threads);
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
  Generator generator(vocab_, options, prompt);
  std::shared_ptr<TokenMask> mask;
  if (options.constraint && !generator.stop_reason()) {
    mask = std::make_shared<TokenMask>(std::move(options.constraint), vocab_.token_count,
                                       [this] { announce_mask(); });
  }
  Requests request;
  request.push_back({output, std::move(generator), std::move(prompt), options.prompt_logits,
                     std::move(options.cache_salt), std::move(mask)});
  {
    const std::lock_guard lock(mutex_);
    if (!stopping_) arrivals_.splice(arrivals_.end(), request);
    wake_.notify_one();
  }
  if (!request.empty()) output->cancel();
  return output;
}

void StepLoop::step() {
  std::unique_lock lock(mutex_);
  statistics_.waiting += static_cast<int>(arrivals_.size());
  batch_.add(arrivals_);
  has_new_mask_ = false;
  lock.unlock();

  Deliveries deliveries = batch_.step();
  const SchedulerStatistics latest = batch_.statistics();

  // Before the deliveries, so that whoever has waited for a request finds it counted.
  lock.lock();
  statistics_ = latest;
  lock.unlock();
  if (callbacks_) return callbacks_->send(std::move(deliveries));
  for (const std::shared_ptr<Deliverable>& due : deliveries) due->deliver();
}

SchedulerStatistics StepLoop::statistics() const {
  const std::lock_guard lock(mutex_);
  SchedulerStatistics all = statistics_;
  all.waiting += static_cast<int>(arrivals_.size());
  return all;
}

/// False once it is time to stop.
bool StepLoop::await_work() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [&] {
    return stopping_ || !arrivals_.empty() || has_new_mask_ || (!batch_.empty() && !batch_.is_stalled());
  });
  return !stopping_;
}

void StepLoop::announce_mask() {
  const std::lock_guard lock(mutex_);
  has_new_mask_ = true;
  wake_.notify_one();
}

}  // namespace deltatune
