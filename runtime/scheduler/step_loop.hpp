#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/scheduler/batch.hpp"

namespace deltatune {

/// A scheduler's stepping thread, and the way in for requests from any other.
class StepLoop {
 public:
  /// Refuses options that are out of range. The backend and the lexicon must outlive it.
  StepLoop(Backend& backend, const Lexicon& lexicon, int max_positions, const SchedulerOptions& options);
  StepLoop(const StepLoop&) = delete;
  StepLoop& operator=(const StepLoop&) = delete;
  ~StepLoop();

  /// What a request's sequence must hold. The last token is never appended.
  [[nodiscard]] int capacity_for(std::size_t prompt_tokens, int max_tokens) const;

  /// The caller has checked the prompt.
  std::shared_ptr<Mailbox> submit(std::vector<Token> prompt, CompletionOptions options);

 private:
  void run();

  const Lexicon& lexicon_;
  const int max_positions_;
  Batch batch_;

  std::mutex mutex_;
  std::condition_variable wake_;
  Orders arrivals_;
  bool stopping_ = false;

  Couriers couriers_;  ///< After all that `submit` uses, as callbacks may call it until they are waited for.
  std::thread thread_;
};

}  // namespace deltatune
