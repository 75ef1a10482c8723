#include "runtime/api/turn.hpp"

#include <algorithm>
#include <utility>

#include "runtime/chat/prompt.hpp"

namespace deltatune {
namespace {

chat::Chat joined(chat::Chat chat, chat::Chat added) {
  chat.continues = added.continues || (chat.continues && added.messages.empty());
  chat.variables.update(added.variables);
  std::ranges::move(added.messages, std::back_inserter(chat.messages));
  if (added.tools) chat.tools = std::move(added.tools);
  return chat;
}

}  // namespace

Turn::Claim Turn::claim(const std::shared_ptr<RunningConversation>& conversation) {
  conversation->model->process.refuse_if_inherited();
  if (std::exchange(conversation->replying, true))
    throw bad_input("the conversation is in the middle of a reply; wait for its end");
  return {conversation.get(), [conversation](RunningConversation*) { conversation->replying = false; }};
}

Turn::Turn(Conversation& conversation, chat::Chat added, const ReplyOptions& options,
           std::optional<std::vector<Token>> rendered)
    : conversation_(claim(conversation.running_)),
      chat_(joined(conversation_->chat, std::move(added))),
      output_(make_process_local<OutputQueue>(OutputQueue::Pulled())) {
  ChatRequest request = make_chat_request(*conversation_->model, chat_, options, std::move(rendered));
  builder_ = std::move(request.builder);
  choose_scheduler()->submit(std::move(request.prompt), std::move(request.options), output_);
}

Turn::~Turn() {
  if (!process_.is_inherited()) output_->cancel();
}

std::shared_ptr<RunningScheduler> Turn::choose_scheduler() {
  const RunningConversation& conversation = *conversation_;
  if (conversation.scheduler) {
    if (auto scheduler = conversation.scheduler->lock()) return scheduler;
    throw bad_input("the conversation's scheduler is closed; start another conversation from its messages");
  }
  // No other request waits for these steps, so the prompt needs no slicing.
  const SchedulerOptions alone{.max_sequences = 1,
                               .prompt_tokens_per_step = conversation.model->shape.max_positions};
  own_scheduler_ = make_process_local<RunningScheduler>(conversation.model, alone, SteppedBy::caller);
  return own_scheduler_;
}

ReplyDelta Turn::step() {
  while (own_scheduler_ && !output_->can_pop()) own_scheduler_->loop.step();
  const std::optional<GeneratedToken> next = output_->pop();
  if (next) builder_->push(next->token, next->text);
  if (!next || builder_->met_stop_string() || output_->wait_for({})) end_request();
  return builder_->take_delta();
}

/// Throws what made the request fail.
void Turn::end_request() {
  const bool had_ended = output_->wait_for({});
  output_->cancel();
  own_scheduler_.reset();
  completion_ = output_->wait();
  if (!had_ended && completion_->stop_reason == StopReason::cancelled)
    completion_->stop_reason = StopReason::callback;
  builder_->finish(completion_->stop_reason);
}

Reply Turn::finish() {
  if (!conversation_) throw bad_input("the turn has been finished already");
  if (!ended()) end_request();
  const Claim conversation = std::move(conversation_);
  Reply reply = builder_->reply(completion_.value());

  const chat::Answer begun = chat::continued_answer(chat_);
  if (std::exchange(chat_.continues, false)) chat_.messages.pop_back();
  chat_.messages.push_back(chat::assistant_message(begun.reasoning + reply.reasoning,
                                                   begun.content + reply.content, builder_->calls()));
  chat_.variables = conversation->chat.variables;
  conversation->chat = std::move(chat_);
  return reply;
}

}  // namespace deltatune
