#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/backend/draft.hpp"
#include "runtime/serve/deliverable.hpp"
#include "runtime/support/owning_process.hpp"

namespace deltatune {

/// Carries one request's tokens from the stepping thread to their consumer, and its result to those who wait.
/// The consumer is a callback, or a thread that calls `pop`. No lock is held while a callback runs.
class OutputQueue final : public Deliverable {
 public:
  /// Runs after the last `on_token` and before the request ends, unless it has failed.
  using OnEnd = std::function<void(StopReason stop_reason)>;

  /// Selects the constructor for a consumer that calls `pop`.
  struct Pulled {};

  explicit OutputQueue(OnGenerated on_token, OnEnd on_end = {})
      : on_token_(std::move(on_token)), on_end_(std::move(on_end)), streams_(on_token_ != nullptr) {}
  explicit OutputQueue(Pulled /*tag*/) : streams_(true), pulled_(true) {}

  /// Whether the request needs no more tokens.
  [[nodiscard]] bool is_closed() const { return closed_; }

  // For the stepping thread. After a true result, someone must call `deliver`.
  [[nodiscard]] bool post(GeneratedToken generated, std::optional<StopReason> stop_reason,
                          const DecodeCounts& counts);
  [[nodiscard]] bool close(StopReason stop_reason);
  [[nodiscard]] bool fail(std::exception_ptr failure);
  void set_prompt_logits(std::vector<float> logits);
  void set_cached_tokens(int count);

  /// Runs the callback on all that has been posted, and ends the request if it is closed. Does nothing if
  /// another thread has taken the delivery over.
  void deliver() override;

  /// Whether `pop` would return at once.
  [[nodiscard]] bool can_pop();

  /// Waits for the next token. Gives none if the request has ended instead.
  std::optional<GeneratedToken> pop();

  void cancel();
  Completion wait();
  bool wait_for(std::chrono::milliseconds patience);
  void when_ended(std::function<void()> callback);

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class Delivery { idle, due, running };

  Lock lock_for_client();
  bool request_delivery();
  void run_delivery(Lock& lock);
  GeneratedToken take_next();
  void call_back(Lock& lock, const std::function<bool()>& callback);
  void cut_short(StopReason stop_reason);

  // Only the thread that runs the delivery touches these two.
  OnGenerated on_token_;
  OnEnd on_end_;
  const bool streams_;
  const bool pulled_ = false;
  const OwningProcess process_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<GeneratedToken> undelivered_;
  std::vector<std::function<void()>> when_ended_;
  Completion completion_;
  std::exception_ptr failure_;
  std::thread::id calling_back_;
  std::atomic<bool> closed_ = false;
  Delivery delivery_ = Delivery::idle;  ///< Stays `running` once the request has ended.
  bool is_awaited_by_callback_ = false;
  bool ended_ = false;
};

}  // namespace deltatune
