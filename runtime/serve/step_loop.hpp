#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/serve/batch.hpp"

namespace deltatune {

/// Who takes a StepLoop's steps.
enum class SteppedBy { own_thread, caller };

/// A batch, and the way into it for requests from any thread.
class StepLoop {
 public:
  /// Refuses options that are out of range.
  StepLoop(const ServedModel& model, const SchedulerOptions& options,
           SteppedBy stepped_by = SteppedBy::own_thread);
  StepLoop(const StepLoop&) = delete;
  StepLoop& operator=(const StepLoop&) = delete;

  /// Cancels the requests that are left, and waits for the callbacks.
  ~StepLoop();

  /// The caller has checked the prompt. Without an `output`, the tokens go to the options' callback.
  std::shared_ptr<OutputQueue> submit(std::vector<Token> prompt, CompletionOptions options,
                                      std::shared_ptr<OutputQueue> output = nullptr);

  /// For SteppedBy::caller, on whose thread the callbacks then run too.
  void step();

  [[nodiscard]] SchedulerStatistics statistics() const;

 private:
  bool await_work();
  void announce_mask();

  const Vocabulary& vocab_;
  Batch batch_;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  Requests arrivals_;
  SchedulerStatistics statistics_;  ///< Of the batch, so without the arrivals.
  bool has_new_mask_ = false;
  bool stopping_ = false;

  /// After all that `submit` uses, as callbacks may call it until they are waited for.
  std::optional<CallbackPool> callbacks_;
  std::thread thread_;
};

}  // namespace deltatune
