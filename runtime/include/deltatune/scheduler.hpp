#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "deltatune/completion.hpp"
#include "deltatune/error.hpp"
#include "deltatune/model.hpp"

namespace deltatune {

struct SchedulerOptions {
  int max_sequences = 256;  ///< The most requests that run at once. The others wait their turn.

  /// More reads prompts sooner, and fewer shortens the pauses of the requests that are streaming.
  int prompt_tokens_per_step = 4096;
};

class Mailbox;
struct RunningScheduler;

/// Any thread may use it, also once the Scheduler is gone. Copies stand for the same request,
/// which goes on without them.
class DELTATUNE_API RequestHandle {
 public:
  /// Does not wait. The request ends with the tokens that its callback has been given.
  void cancel() const;

  /// Returns once the request has ended and its callback has returned for good. Throws what made it fail,
  /// which may be its callback's exception.
  Completion wait() const;  // NOLINT(modernize-use-nodiscard): the callback may have had all that matters.

  /// Whether `wait` would now return at once.
  [[nodiscard]] bool wait_for(std::chrono::milliseconds patience) const;

  /// Calls back once `wait` would return at once: here if that is so already, and otherwise on the thread
  /// that ends the request. The callback must not throw.
  void when_ended(std::function<void()> callback) const;

 private:
  friend class Scheduler;
  explicit RequestHandle(std::shared_ptr<Mailbox> mailbox);

  std::shared_ptr<Mailbox> mailbox_;
};

/// Runs many requests on one model, in steps that they all share.
class DELTATUNE_API Scheduler {
 public:
  /// Keeps the model alive, which stays open to other uses.
  explicit Scheduler(const Model& model, const SchedulerOptions& options = {});

  /// The scheduler moved from can only be assigned to or destroyed.
  Scheduler(Scheduler&& other) noexcept;
  Scheduler& operator=(Scheduler&& other) noexcept;

  /// Cancels the requests that are still waiting or generating, and waits for the callbacks.
  ~Scheduler();

  /// From any thread, a callback's too. Bad input is refused here. The callback gets its tokens in order and
  /// one at a time, on threads of the scheduler's own, and may take as long as it likes.
  RequestHandle submit(std::vector<Token> prompt, CompletionOptions options);

 private:
  std::unique_ptr<RunningScheduler> running_;
};

}  // namespace deltatune
