#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "deltatune/completion.hpp"

namespace deltatune {

/// Where one request's tokens go from the stepping thread to its callback, and its result to those who wait.
/// No lock is held while the callback runs.
class Mailbox {
 public:
  explicit Mailbox(OnGenerated on_token) : on_token_(std::move(on_token)), streams_(on_token_ != nullptr) {}

  /// Whether more tokens are of no use.
  [[nodiscard]] bool is_closed() const { return closed_; }

  // For the stepping thread. After a true result, someone must call `deliver`.
  [[nodiscard]] bool post(GeneratedToken generated, std::optional<StopReason> stop_reason);
  [[nodiscard]] bool close(StopReason stop_reason);
  [[nodiscard]] bool fail(std::exception_ptr failure);
  void set_prompt_logits(std::vector<float> logits);

  /// Runs the callback on all that has been posted, and ends the request if that was the last.
  void deliver();

  void cancel();
  Completion wait();
  bool wait_for(std::chrono::milliseconds patience);
  void when_ended(std::function<void()> callback);

 private:
  bool claim_delivery();
  void cut_short(StopReason stop_reason);
  void deliver_next(std::unique_lock<std::mutex>& lock);

  OnGenerated on_token_;  ///< Belongs to whoever has claimed the delivery.
  const bool streams_;

  std::mutex mutex_;
  std::condition_variable ending_;
  std::deque<GeneratedToken> undelivered_;
  std::vector<std::function<void()>> when_ended_;
  Completion completion_;
  std::exception_ptr failure_;
  std::thread::id calling_back_;
  std::atomic<bool> closed_ = false;
  bool claimed_ = false;
  bool ended_ = false;
};

}  // namespace deltatune
