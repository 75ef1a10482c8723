#include "runtime/scheduler/mailbox.hpp"

#include <utility>

#include "runtime/scheduler/generator.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

bool Mailbox::post(GeneratedToken generated, std::optional<StopReason> stop_reason) {
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  if (streams_) {
    undelivered_.push_back(std::move(generated));
  } else {
    add_to(completion_, generated);
  }
  if (stop_reason) {
    completion_.stop_reason = *stop_reason;
    closed_ = true;
  }
  return (streams_ || closed_) && claim_delivery();
}

bool Mailbox::close(StopReason stop_reason) {
  const std::lock_guard lock(mutex_);
  if (closed_.exchange(true)) return false;
  completion_.stop_reason = stop_reason;
  return claim_delivery();
}

bool Mailbox::fail(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (closed_.exchange(true)) return false;
  failure_ = std::move(failure);
  return claim_delivery();
}

void Mailbox::set_prompt_logits(std::vector<float> logits) {
  const std::lock_guard lock(mutex_);
  if (!closed_) completion_.prompt_logits = std::move(logits);
}

void Mailbox::deliver() {
  std::unique_lock lock(mutex_);
  while (!undelivered_.empty()) deliver_next(lock);
  if (!closed_) {
    claimed_ = false;
    return;
  }
  // What the callback captured goes before the request ends, as it may hold this very request.
  lock.unlock();
  on_token_ = nullptr;
  lock.lock();
  ended_ = true;
  ending_.notify_all();
  const auto callbacks = std::exchange(when_ended_, {});
  lock.unlock();
  for (const auto& callback : callbacks) callback();
}

void Mailbox::cancel() {
  std::unique_lock lock(mutex_);
  cut_short(StopReason::cancelled);
  if (!claim_delivery()) return;
  lock.unlock();
  deliver();
}

Completion Mailbox::wait() {
  std::unique_lock lock(mutex_);
  if (calling_back_ == std::this_thread::get_id()) {
    throw bad_input("a callback cannot wait for its own request; return false to end it");
  }
  ending_.wait(lock, [&] { return ended_; });
  if (failure_) std::rethrow_exception(failure_);
  return completion_;
}

bool Mailbox::wait_for(std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds longest = std::chrono::years(100);  // More would overflow the clock.
  std::unique_lock lock(mutex_);
  return ending_.wait_for(lock, std::clamp(patience, {}, longest), [&] { return ended_; });
}

void Mailbox::when_ended(std::function<void()> callback) {
  std::unique_lock lock(mutex_);
  if (!ended_) return when_ended_.push_back(std::move(callback));
  lock.unlock();
  callback();
}

bool Mailbox::claim_delivery() { return !std::exchange(claimed_, true); }

/// Generation runs ahead of the callback. What the callback has not seen never happened, a failure included.
void Mailbox::cut_short(StopReason stop_reason) {
  if (closed_.exchange(true) && undelivered_.empty()) return;
  undelivered_.clear();
  failure_ = nullptr;
  completion_.stop_reason = stop_reason;
}

void Mailbox::deliver_next(std::unique_lock<std::mutex>& lock) {
  const GeneratedToken generated = std::move(undelivered_.front());
  undelivered_.pop_front();
  calling_back_ = std::this_thread::get_id();
  try {
    add_to(completion_, generated);
    lock.unlock();
    const bool wants_more = on_token_(generated);
    lock.lock();
    if (!wants_more) cut_short(StopReason::callback);
  } catch (...) {
    if (!lock) lock.lock();
    cut_short(StopReason::callback);
    failure_ = std::current_exception();
  }
  calling_back_ = {};
}

}  // namespace deltatune
