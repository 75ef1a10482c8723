#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "deltatune/completion.hpp"
#include "deltatune/conversation.hpp"
#include "deltatune/error.hpp"
#include "deltatune/model.hpp"

namespace deltatune {

struct SchedulerOptions {
  int max_sequences = 256;  ///< The most requests that run at once. The others wait their turn.

  /// More reads prompts sooner, and fewer shortens the pauses of the requests that are streaming.
  int prompt_tokens_per_step = 4096;
};

/// As of the scheduler's latest step. The totals count from its start.
struct SchedulerStatistics {
  int running = 0;                          ///< Requests that are in the batch.
  int waiting = 0;                          ///< Requests that wait for a place in it, or for memory.
  std::int64_t finished = 0;                ///< Requests that have ended, for whatever reason.
  std::int64_t prompt_tokens = 0;           ///< Of all requests that have started.
  std::int64_t cached_tokens = 0;           ///< Those of them that came from the prefix cache.
  std::int64_t generated_tokens = 0;        ///< By all requests.
  std::int64_t preemptions = 0;             ///< How often a running request was put back for lack of memory.
  std::size_t memory_in_use = 0;            ///< Bytes of the model's KV pages and recurrent states.
  std::int64_t tokens_in_prefix_cache = 0;  ///< Of the model, whoever computed them.
  std::int64_t token_capacity = 0;          ///< What fits in the memory that was free after loading.

  /// Those of every Completion, summed. So a pass counts once for each request that it serves.
  std::int64_t passes = 0, drafts_proposed = 0, drafts_accepted = 0;

  ExpertStatistics experts;  ///< Of the model, whoever used them.
};

class OutputQueue;
class ReplyBuilder;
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
  friend struct RunningScheduler;
  explicit RequestHandle(std::shared_ptr<OutputQueue> output);

  std::shared_ptr<OutputQueue> output_;
};

/// A RequestHandle whose result is a Reply.
class DELTATUNE_API ChatHandle : private RequestHandle {
 public:
  using RequestHandle::cancel;
  using RequestHandle::wait_for;
  using RequestHandle::when_ended;

  Reply wait() const;  // NOLINT(modernize-use-nodiscard): the callbacks may have had all that matters.

 private:
  friend class Scheduler;
  ChatHandle(RequestHandle request, std::shared_ptr<const ReplyBuilder> builder);

  std::shared_ptr<const ReplyBuilder> builder_;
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
  /// one at a time, on threads of the scheduler's own. A slow one does not hold up generation.
  RequestHandle submit(std::vector<Token> prompt, CompletionOptions options);

  /// The same for the assistant's next message. `messages` is JSON as for Model::encode_chat.
  ChatHandle submit_chat(std::string_view messages, ReplyOptions options = {});

  /// From any thread.
  [[nodiscard]] SchedulerStatistics statistics() const;

 private:
  friend class Conversation;
  friend struct RunningScheduler;

  std::shared_ptr<RunningScheduler> running_;
};

}  // namespace deltatune
