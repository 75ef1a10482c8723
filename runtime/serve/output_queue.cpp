#include "runtime/serve/output_queue.hpp"

#include <utility>

#include "runtime/serve/generator.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

thread_local int deliveries_on_this_thread = 0;

}  // namespace

bool OutputQueue::post(GeneratedToken generated, std::optional<StopReason> stop_reason,
                       const DecodeCounts& counts) {
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  counts.report_to(completion_);
  if (streams_) {
    undelivered_.push_back(std::move(generated));
  } else {
    add_to(completion_, generated);
  }
  if (stop_reason) {
    completion_.stop_reason = *stop_reason;
    closed_ = true;
  }
  return (streams_ || closed_) && request_delivery();
}

bool OutputQueue::close(StopReason stop_reason) {
  const std::lock_guard lock(mutex_);
  if (closed_.exchange(true)) return false;
  completion_.stop_reason = stop_reason;
  return request_delivery();
}

bool OutputQueue::fail(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (closed_.exchange(true)) return false;
  failure_ = std::move(failure);
  return request_delivery();
}

void OutputQueue::set_prompt_logits(std::vector<float> logits) {
  const std::lock_guard lock(mutex_);
  if (!closed_) completion_.prompt_logits = std::move(logits);
}

void OutputQueue::set_cached_tokens(int count) {
  const std::lock_guard lock(mutex_);
  if (!closed_) completion_.cached_tokens = count;
}

void OutputQueue::deliver() {
  Lock lock(mutex_);
  if (delivery_ == Delivery::due) run_delivery(lock);
}

bool OutputQueue::can_pop() {
  const Lock lock = lock_for_client();
  return closed_ || !undelivered_.empty();
}

std::optional<GeneratedToken> OutputQueue::pop() {
  Lock lock = lock_for_client();
  changed_.wait(lock, [&] { return closed_ || !undelivered_.empty(); });
  std::optional<GeneratedToken> next;
  if (!undelivered_.empty()) next = take_next();
  if (closed_ && undelivered_.empty() && delivery_ != Delivery::running) run_delivery(lock);
  return next;
}

void OutputQueue::cancel() {
  Lock lock = lock_for_client();
  cut_short(StopReason::cancelled);
  // With a stop reason of its own, the request may still have text for `on_end`, which is the pool's to run.
  const bool is_left_to_pool = delivery_ == Delivery::due && completion_.stop_reason != StopReason::cancelled;
  if (delivery_ != Delivery::running && !is_left_to_pool) run_delivery(lock);
}

Completion OutputQueue::wait() {
  Lock lock = lock_for_client();
  if (calling_back_ == std::this_thread::get_id()) {
    throw bad_input("a callback cannot wait for its own request; return false to end it");
  }
  // Every thread of the pool may be waiting like this, so a callback delivers what it waits for itself.
  const bool is_callback = deliveries_on_this_thread > 0;
  is_awaited_by_callback_ |= is_callback;
  while (!ended_) {
    if (is_callback && delivery_ == Delivery::due) {
      run_delivery(lock);
    } else {
      changed_.wait(lock);
    }
  }
  if (failure_) std::rethrow_exception(failure_);
  return completion_;
}

bool OutputQueue::wait_for(std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds longest = std::chrono::years(100);  // More would overflow the clock.
  Lock lock = lock_for_client();
  if (patience.count() <= 0) return ended_;
  return changed_.wait_for(lock, std::min(patience, longest), [&] { return ended_; });
}

void OutputQueue::when_ended(std::function<void()> callback) {
  Lock lock = lock_for_client();
  if (!ended_) return when_ended_.push_back(std::move(callback));
  lock.unlock();
  callback();
}

OutputQueue::Lock OutputQueue::lock_for_client() {
  process_.refuse_if_inherited();
  return Lock(mutex_);
}

bool OutputQueue::request_delivery() {
  if (pulled_ || is_awaited_by_callback_) changed_.notify_all();
  if (pulled_ || delivery_ != Delivery::idle) return false;
  delivery_ = Delivery::due;
  return true;
}

void OutputQueue::run_delivery(Lock& lock) {
  delivery_ = Delivery::running;
  ++deliveries_on_this_thread;
  while (!undelivered_.empty()) {
    const GeneratedToken next = take_next();
    call_back(lock, [&] { return on_token_(next); });
  }
  if (closed_) {
    const StopReason reason = completion_.stop_reason;
    if (on_end_ && !failure_) call_back(lock, [&] { return on_end_(reason), true; });
    // What the callbacks captured goes before the request ends, as it may hold this very request.
    lock.unlock();
    on_token_ = nullptr;
    on_end_ = nullptr;
    lock.lock();
    ended_ = true;
    changed_.notify_all();
    auto callbacks = std::exchange(when_ended_, {});
    lock.unlock();
    for (const auto& callback : callbacks) callback();
    callbacks.clear();
    lock.lock();
  } else {
    delivery_ = Delivery::idle;
  }
  --deliveries_on_this_thread;
}

GeneratedToken OutputQueue::take_next() {
  GeneratedToken next = std::move(undelivered_.front());
  undelivered_.pop_front();
  try {
    add_to(completion_, next);
  } catch (const std::bad_alloc&) {
    cut_short(StopReason::callback);
    failure_ = std::current_exception();
  }
  return next;
}

/// The callback stops the request by returning false, and fails it by throwing.
void OutputQueue::call_back(Lock& lock, const std::function<bool()>& callback) {
  calling_back_ = std::this_thread::get_id();
  lock.unlock();
  bool wants_more = false;
  std::exception_ptr failure;
  try {
    wants_more = callback();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  calling_back_ = {};
  if (!wants_more) cut_short(StopReason::callback);
  if (failure) failure_ = std::move(failure);
}

/// Generation runs ahead of the consumer. The tokens that it has not seen are dropped, and so is a failure
/// that came after them.
void OutputQueue::cut_short(StopReason stop_reason) {
  if (closed_.exchange(true) && undelivered_.empty()) return;
  undelivered_.clear();
  failure_ = nullptr;
  completion_.stop_reason = stop_reason;
}

}  // namespace deltatune
