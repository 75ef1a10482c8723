#pragma once

#include <memory>
#include <optional>

#include "deltatune/conversation.hpp"
#include "runtime/api/running_scheduler.hpp"

namespace deltatune {

/// What stands behind a Conversation.
struct RunningConversation {
  std::shared_ptr<const LoadedModel> model;
  chat::Chat chat;
  std::optional<std::weak_ptr<RunningScheduler>> scheduler;  ///< Without one, each turn takes its own steps.
  bool replying = false;
};

/// One reply of a conversation: a request whose tokens the caller takes one at a time. It works on a copy of
/// the messages, which replaces them only in `finish`. The options' callbacks are the caller's business.
class Turn {
 public:
  /// The prompt is the format's, unless it comes `rendered`. The turn may outlive the Conversation.
  Turn(Conversation& conversation, chat::Chat added, const ReplyOptions& options,
       std::optional<std::vector<Token>> rendered = {});
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  /// Cancels the request.
  ~Turn();

  [[nodiscard]] bool ended() const { return completion_.has_value(); }

  /// Computes the next token, or waits for the scheduler to.
  ReplyDelta step();

  /// Adds the reply so far to the conversation, which is then free for another turn.
  Reply finish();

 private:
  /// Holds a conversation and marks it as replying.
  using Claim = std::shared_ptr<RunningConversation>;
  static Claim claim(const std::shared_ptr<RunningConversation>& conversation);

  std::shared_ptr<RunningScheduler> choose_scheduler();
  void end_request();

  const OwningProcess process_;
  Claim conversation_;  ///< Null once finished.
  chat::Chat chat_;
  std::shared_ptr<ReplyBuilder> builder_;
  std::shared_ptr<OutputQueue> output_;
  std::shared_ptr<RunningScheduler> own_scheduler_;  ///< Null if the conversation has one.
  std::optional<Completion> completion_;
};

}  // namespace deltatune
