#include "runtime/api/turn.hpp"

#include <algorithm>
#include <utility>

#include "runtime/chat/format.hpp"
#include "runtime/sampling/check.hpp"

namespace deltatune {
namespace {

/// Growing copies the cache, so a sequence doubles, within these bounds.
constexpr int least_growth = 64, most_growth = 4096;

chat::Chat joined(chat::Chat chat, chat::Chat added) {
  std::ranges::move(added.messages, std::back_inserter(chat.messages));
  if (added.tools) chat.tools = std::move(added.tools);
  return chat;
}

}  // namespace

chat::ReplyReader RunningConversation::reader_for(const chat::Chat& asked,
                                                  const ReplyOptions& options) const {
  return {model->tokenizer(), chat::thinks(dialect, options.thinking), asked.tools.value_or(Json()),
          options.stop_strings};
}

Reply reply_of(const chat::ReplyReader& reader, std::vector<Token> tokens, StopReason reason) {
  Reply reply{.stop_reason = reader.met_stop_string() ? StopReason::stop_string : reason,
              .reasoning = reader.text_of(ReplyPart::reasoning),
              .content = reader.text_of(ReplyPart::content),
              .tokens = std::move(tokens)};
  for (const auto& [name, arguments] : reader.calls()) reply.tool_calls.push_back({name, arguments.dump()});
  return reply;
}

Turn::Claim Turn::claim(const std::shared_ptr<RunningConversation>& conversation) {
  if (std::exchange(conversation->replying, true))
    throw bad_input("the conversation is in the middle of a reply; wait for its end");
  return {conversation.get(), [conversation](RunningConversation*) { conversation->replying = false; }};
}

Turn::Turn(Conversation& conversation, chat::Chat added, const ReplyOptions& options)
    : conversation_(claim(conversation.running_)),
      chat_(joined(conversation_->chat, std::move(added))),
      reader_(conversation_->reader_for(chat_, options)),
      max_tokens_(options.max_tokens) {
  const LoadedModel& model = *conversation_->model;
  const Decoding decoding = options.decoding.value_or(model.chat_decoding);
  check_decoding(decoding, model.lexicon.token_count);
  if (max_tokens_ < 1) throw bad_input("a reply cannot have {} tokens; give 1 or more", max_tokens_);
  auto [tokens, marks] =
      chat::format_prompt(chat_, conversation_->dialect, options.thinking).encode(model.tokenizer());
  model.check_prompt(tokens);
  prompt_ = std::move(tokens);

  // The user's next message parts at the first mark. A tool's result parts at the last, if the template
  // spells the reply otherwise than the model did.
  PrefixCache::Prefilled prefilled = conversation_->cache.prefill(
      prompt_, {marks.front(), marks.back()}, room_after(static_cast<int>(prompt_.size())));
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
  if (ended()) reader_.finish();
}

std::string Turn::take_text(ReplyPart part) {
  const std::string& text = reader_.text_of(part);
  return text.substr(std::exchange(taken_[static_cast<int>(part)], text.size()));
}

Reply Turn::finish() {
  if (!reply_) throw bad_input("the turn has been finished already");
  if (!ended()) reader_.finish();
  auto [prefilled, completer] = *std::exchange(reply_, std::nullopt);
  const Claim conversation = std::move(conversation_);

  Reply reply = reply_of(reader_, completer.completion().tokens, completer.completion().stop_reason);
  reply.prompt_tokens = static_cast<int>(prompt_.size());
  reply.cached_tokens = prefilled.cached_tokens;

  prompt_.insert(prompt_.end(), reply.tokens.begin(), reply.tokens.end());
  if (!reply.tokens.empty()) conversation->cache.keep(std::move(prefilled.sequence), prompt_);
  chat_.messages.push_back(chat::assistant_message(reply.reasoning, reply.content, reader_.calls()));
  conversation->chat = std::move(chat_);
  return reply;
}

}  // namespace deltatune
