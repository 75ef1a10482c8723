#include "runtime/api/turn.hpp"

#include <algorithm>
#include <utility>

#include "runtime/chat/json_text.hpp"
#include "runtime/chat/prompt.hpp"
#include "runtime/sampling/check.hpp"

namespace deltatune {
namespace {

/// Growing copies the cache, so a sequence doubles, within these bounds.
constexpr int least_growth = 64, most_growth = 4096;

chat::Chat joined(chat::Chat chat, chat::Chat added) {
  chat.continues = added.continues || (chat.continues && added.messages.empty());
  chat.variables.update(added.variables);
  std::ranges::move(added.messages, std::back_inserter(chat.messages));
  if (added.tools) chat.tools = std::move(added.tools);
  return chat;
}

}  // namespace

chat::ReplyReader RunningConversation::reader_for(const chat::Chat& asked,
                                                  const ReplyOptions& options) const {
  return {model->tokenizer(), model->chat->thinks(options.thinking, asked), asked.tools.value_or(Json()),
          options.stop_strings, chat::continued_answer(asked)};
}

Reply reply_of(const chat::ReplyReader& reader, std::vector<Token> tokens, StopReason reason) {
  Reply reply{.stop_reason = reader.met_stop_string() ? StopReason::stop_string : reason,
              .reasoning = reader.text_of(ReplyPart::reasoning),
              .content = reader.text_of(ReplyPart::content),
              .tokens = std::move(tokens)};
  for (const chat::Call& call : reader.calls())
    reply.tool_calls.push_back({call.name, chat::exact_json(call.arguments)});
  return reply;
}

Turn::Claim Turn::claim(const std::shared_ptr<RunningConversation>& conversation) {
  if (std::exchange(conversation->replying, true))
    throw bad_input("the conversation is in the middle of a reply; wait for its end");
  return {conversation.get(), [conversation](RunningConversation*) { conversation->replying = false; }};
}

Turn::Turn(Conversation& conversation, chat::Chat added, const ReplyOptions& options,
           std::optional<std::vector<Token>> rendered)
    : conversation_(claim(conversation.running_)),
      chat_(joined(conversation_->chat, std::move(added))),
      reader_(conversation_->reader_for(chat_, options)),
      max_tokens_(options.max_tokens) {
  const LoadedModel& model = *conversation_->model;
  const bool thinking = model.chat->thinks(options.thinking, chat_);
  const Decoding decoding = options.decoding ? *options.decoding : model.chat->decoding(thinking);
  check_decoding(decoding, model.lexicon.token_count);
  if (max_tokens_ < 1) throw bad_input("a reply cannot have {} tokens; give 1 or more", max_tokens_);
  prompt_ = rendered ? std::move(*rendered)
                     : chat::format_prompt(chat_, model.chat->format(), thinking).encode(model.tokenizer());
  model.check_prompt(prompt_);

  // The user's next message parts at the first reply. A tool's result parts at the last, if the template
  // spells the reply otherwise than the model did.
  std::vector<int> partings = chat::reply_starts(prompt_, model.tokenizer());
  if (partings.size() > 2) partings = {partings.front(), partings.back()};
  PrefixCache::Prefilled prefilled =
      conversation_->cache.prefill(prompt_, partings, room_after(static_cast<int>(prompt_.size())));
  Completer completer(RunningSequence::of(prefilled.sequence),
                      {.max_tokens = max_tokens_, .decoding = decoding});
  reply_.emplace(Underway{std::move(prefilled), std::move(completer)});
}

int Turn::room_after(int length) const {
  const int growth = std::min(std::clamp(length, least_growth, most_growth), max_tokens_);
  return std::min(length + growth, conversation_->model->shape.max_positions);
}

void Turn::step() {
  auto& [prefilled, completer] = reply_.value();
  Sequence& sequence = prefilled.sequence;
  const GeneratedToken next = completer.draw(RunningSequence::of(sequence));
  reader_.push(next.token, next.text);
  if (!ended() && sequence.length() + 1 == sequence.capacity())
    sequence.set_capacity(room_after(sequence.capacity()));
  completer.append_drawn(RunningSequence::of(sequence));
  if (ended()) reader_.finish(completer.completion().stop_reason == StopReason::end_token);
}

std::string Turn::take_text(ReplyPart part) {
  const std::string& text = reader_.text_of(part);
  return text.substr(std::exchange(taken_[static_cast<int>(part)], text.size()));
}

Reply Turn::finish() {
  if (!reply_) throw bad_input("the turn has been finished already");
  if (!ended()) reader_.finish(false);
  auto [prefilled, completer] = *std::exchange(reply_, std::nullopt);
  const Claim conversation = std::move(conversation_);

  Reply reply = reply_of(reader_, completer.completion().tokens, completer.completion().stop_reason);
  reply.prompt_tokens = static_cast<int>(prompt_.size());
  reply.cached_tokens = prefilled.cached_tokens;

  prompt_.insert(prompt_.end(), reply.tokens.begin(), reply.tokens.end());
  if (!reply.tokens.empty()) conversation->cache.keep(std::move(prefilled.sequence), prompt_);
  const chat::Answer begun = chat::continued_answer(chat_);
  if (std::exchange(chat_.continues, false)) chat_.messages.pop_back();
  chat_.messages.push_back(chat::assistant_message(begun.reasoning + reply.reasoning,
                                                   begun.content + reply.content, reader_.calls()));
  chat_.variables = conversation->chat.variables;
  conversation->chat = std::move(chat_);
  return reply;
}

}  // namespace deltatune
