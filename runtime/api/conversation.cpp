#include "deltatune/conversation.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/api/loaded_model.hpp"
#include "runtime/api/prefix_cache.hpp"
#include "runtime/chat/format.hpp"
#include "runtime/chat/reply_reader.hpp"
#include "runtime/sampling/check.hpp"

namespace deltatune {

/// What stands behind a Conversation.
struct RunningConversation {
  std::shared_ptr<const LoadedModel> model;
  chat::Dialect dialect;
  chat::Chat chat;
  PrefixCache cache;
  bool replying = false;
};

namespace {

/// Growing copies the cache, so a sequence doubles, within these bounds.
constexpr int least_growth = 64, most_growth = 4096;

/// Gives the callback what is new in a reader.
class Streamer {
 public:
  explicit Streamer(const OnReplyText& on_text) : on_text_(on_text) {}

  /// Whether the reply is still wanted. With `always`, the callback also hears that nothing is new.
  bool pass_on(const chat::ReplyReader& reader, bool always) {
    for (const ReplyPart part : {ReplyPart::reasoning, ReplyPart::content}) {
      std::size_t& sent = sent_[static_cast<int>(part)];
      const std::string text = reader.text_of(part).substr(sent);
      sent += text.size();
      if (text.empty() && !(always && part == reader.current_part())) continue;
      if (wanted_ && on_text_) wanted_ = on_text_(part, text);
    }
    return wanted_;
  }

 private:
  const OnReplyText& on_text_;
  std::array<std::size_t, 2> sent_{};
  bool wanted_ = true;
};

Reply reply_of(const chat::ReplyReader& reader, Completion completion) {
  Reply reply{.stop_reason = reader.met_stop_string() ? StopReason::stop_string : completion.stop_reason,
              .reasoning = reader.text_of(ReplyPart::reasoning),
              .content = reader.text_of(ReplyPart::content),
              .tokens = std::move(completion.tokens)};
  for (const auto& [name, arguments] : reader.calls()) reply.tool_calls.push_back({name, arguments.dump()});
  return reply;
}

/// Adds the reply to `chat`.
Reply answer(RunningConversation& conversation, chat::Chat& chat, const ReplyOptions& options) {
  const LoadedModel& model = *conversation.model;
  const Decoding decoding = options.decoding.value_or(model.chat_decoding);
  check_decoding(decoding, model.lexicon.token_count);
  if (options.max_tokens < 1)
    throw bad_input("a reply cannot have {} tokens; give 1 or more", options.max_tokens);
  chat::ReplyReader reader(model.tokenizer(), chat::thinks(conversation.dialect, options.thinking),
                           chat.tools.value_or(Json()), options.stop_strings);
  auto [tokens, marks] =
      chat::format_prompt(chat, conversation.dialect, options.thinking).encode(model.tokenizer());
  model.check_prompt(tokens);

  const int prompt_tokens = static_cast<int>(tokens.size());
  const auto room_after = [&](int length) {
    const int growth = std::min(std::clamp(length, least_growth, most_growth), options.max_tokens);
    return std::min(length + growth, model.shape.max_positions);
  };
  // The user's next message parts at the first mark. A tool's result parts at the last, if the template
  // spells the reply otherwise than the model did.
  PrefixCache::Prefilled prefilled =
      conversation.cache.prefill(tokens, {marks.front(), marks.back()}, room_after(prompt_tokens));
  Sequence& sequence = prefilled.sequence;

  Streamer streamer(options.on_text);
  int tokens_left = options.max_tokens;
  const auto on_token = [&](const GeneratedToken& next) {
    if (--tokens_left > 0 && sequence.length() + 1 == sequence.capacity())
      sequence.set_capacity(room_after(sequence.capacity()));
    reader.push(next.token, next.text);
    return streamer.pass_on(reader, true) && !reader.met_stop_string();
  };
  Completion completion =
      sequence.complete({.max_tokens = options.max_tokens, .decoding = decoding, .on_token = on_token});
  reader.finish();
  streamer.pass_on(reader, false);

  Reply reply = reply_of(reader, std::move(completion));
  reply.prompt_tokens = prompt_tokens;
  reply.cached_tokens = prefilled.cached_tokens;
  tokens.insert(tokens.end(), reply.tokens.begin(), reply.tokens.end());
  conversation.cache.keep(std::move(sequence), tokens);
  chat.messages.push_back(chat::assistant_message(reply.reasoning, reply.content, reader.calls()));
  return reply;
}

/// Works on a copy of the messages, which replaces them only once all has gone well.
Reply take_turn(const std::shared_ptr<RunningConversation>& running, chat::Chat added,
                const ReplyOptions& options) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the callback may destroy the Conversation.
  const std::shared_ptr<RunningConversation> conversation = running;
  if (conversation->replying)
    throw bad_input("the conversation is in the middle of a reply; wait for its end");
  chat::Chat chat = conversation->chat;
  std::ranges::move(added.messages, std::back_inserter(chat.messages));
  if (added.tools) chat.tools = std::move(added.tools);

  conversation->replying = true;
  try {
    Reply reply = answer(*conversation, chat, options);
    conversation->chat = std::move(chat);
    conversation->replying = false;
    return reply;
  } catch (...) {
    conversation->replying = false;
    throw;
  }
}

}  // namespace

Conversation::Conversation(const Model& model, std::string_view messages) {
  chat::Chat chat = chat::parse_chat(messages);
  chat::check_order(chat);
  running_ = std::make_shared<RunningConversation>(
      RunningConversation{model.loaded_, model.loaded_->chat_dialect(), std::move(chat), PrefixCache(model)});
}

Reply Conversation::say(std::string_view text, const ReplyOptions& options) {
  return take_turn(running_, {.messages = {chat::user_message(text)}}, options);
}

Reply Conversation::reply_to(std::string_view messages, const ReplyOptions& options) {
  return take_turn(running_, chat::parse_chat(messages), options);
}

std::string Conversation::messages() const { return chat::to_json(running_->chat).dump(); }

}  // namespace deltatune
