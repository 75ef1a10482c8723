#include "deltatune/conversation.hpp"

#include <utility>

#include "runtime/api/turn.hpp"

namespace deltatune {
namespace {

Reply take_turn(Conversation& conversation, chat::Chat added, const ReplyOptions& options) {
  Turn turn(conversation, std::move(added), options);
  for (bool wanted = true; wanted && !turn.ended();) wanted = pass_on(turn.step(), options);
  return turn.finish();
}

std::shared_ptr<RunningConversation> begin_conversation(std::shared_ptr<const LoadedModel> model,
                                                        std::string_view messages) {
  model->process.refuse_if_inherited();
  chat::Chat chat = chat::parse_chat(messages);
  static_cast<void>(model->tokenizer());  // Without one there is no chat.
  return std::make_shared<RunningConversation>(RunningConversation{std::move(model), std::move(chat)});
}

}  // namespace

Conversation::Conversation(const Model& model, std::string_view messages)
    : running_(begin_conversation(model.loaded_, messages)) {}

Conversation::Conversation(const Scheduler& scheduler, std::string_view messages)
    : running_(begin_conversation(scheduler.running_->model, messages)) {
  running_->scheduler = scheduler.running_;
}

Conversation::Conversation(const Conversation& other)
    : running_(std::make_shared<RunningConversation>(*other.running_)) {
  running_->replying = false;
}

Conversation& Conversation::operator=(const Conversation& other) {
  if (this != &other) *this = Conversation(other);
  return *this;
}

Reply Conversation::say(std::string_view text, const ReplyOptions& options) {
  return take_turn(*this, {.messages = {chat::user_message(text)}}, options);
}

Reply Conversation::reply_to(std::string_view messages, const ReplyOptions& options) {
  return take_turn(*this, chat::parse_chat(messages), options);
}

Reply Conversation::read(const std::vector<Token>& tokens, const ReplyOptions& options) const {
  const LoadedModel& model = *running_->model;
  model.check_ids(tokens);
  ReplyBuilder builder(model, running_->chat, options);
  TextStream text(model.tokenizer());
  const auto end = std::ranges::find_if(tokens, [&](Token token) { return model.vocab.is_end_token(token); });
  for (auto token = tokens.begin(); token != end && !builder.met_stop_string(); ++token) {
    std::string piece = text.push(*token);
    if (token + 1 == end) piece += text.finish();
    builder.push(*token, piece);
  }
  const StopReason reason = end == tokens.end() ? StopReason::limit : StopReason::end_token;
  builder.finish(reason);
  return builder.reply({.stop_reason = reason, .tokens = tokens});
}

std::string Conversation::messages() const { return chat::to_json(running_->chat); }

}  // namespace deltatune
