#include "deltatune/conversation.hpp"

#include <utility>

#include "runtime/api/turn.hpp"

namespace deltatune {
namespace {

/// Whether the reply is still wanted. The callback hears of each token, even if no text is new.
bool pass_on(Turn& turn, const OnReplyText& on_text) {
  for (const ReplyPart part : {ReplyPart::reasoning, ReplyPart::content}) {
    const std::string text = turn.take_text(part);
    if ((!text.empty() || part == turn.current_part()) && !on_text(part, text)) return false;
  }
  return true;
}

Reply take_turn(Conversation& conversation, chat::Chat added, const ReplyOptions& options) {
  Turn turn(conversation, std::move(added), options);
  for (bool wanted = true; wanted && !turn.ended();) {
    turn.step();
    wanted = !options.on_text || pass_on(turn, options.on_text);
  }
  return turn.finish();
}

}  // namespace

Conversation::Conversation(const Model& model, std::string_view messages) {
  chat::Chat chat = chat::parse_chat(messages);
  static_cast<void>(model.loaded_->tokenizer());  // Without one there is no chat.
  running_ = std::make_shared<RunningConversation>(
      RunningConversation{model.loaded_, std::move(chat), PrefixCache(model)});
}

Conversation::Conversation(const Conversation& other)
    : running_(std::make_shared<RunningConversation>(
          RunningConversation{other.running_->model, other.running_->chat, other.running_->cache.fork()})) {}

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
  chat::ReplyReader reader = running_->reader_for(running_->chat, options);
  TextStream text(model.tokenizer());
  const auto end =
      std::ranges::find_if(tokens, [&](Token token) { return model.lexicon.is_end_token(token); });
  for (auto token = tokens.begin(); token != end && !reader.met_stop_string(); ++token) {
    std::string piece = text.push(*token);
    if (token + 1 == end) piece += text.finish();
    reader.push(*token, piece);
  }
  reader.finish(end != tokens.end());
  return reply_of(reader, tokens, end == tokens.end() ? StopReason::limit : StopReason::end_token);
}

std::string Conversation::messages() const { return chat::to_json(running_->chat); }

}  // namespace deltatune
