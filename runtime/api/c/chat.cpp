#include "runtime/api/c/bridge.hpp"
#include "runtime/api/turn.hpp"
#include "runtime/chat/json_text.hpp"
#include "runtime/chat/template_variables.hpp"

struct deltatune_conversation {
  deltatune::Conversation conversation;
};

struct deltatune_turn {
  deltatune::Turn turn;
  deltatune::ReplyDelta delta;
  deltatune_new_text lent{};
};

namespace deltatune::c {
namespace {

/// A deltatune_reply with all that it points to.
class OwnedReply : public deltatune_reply {
 public:
  explicit OwnedReply(Reply reply) : deltatune_reply{}, whole_(std::move(reply)) {
    for (const ToolCall& call : whole_.tool_calls)
      calls_.push_back({call.name.c_str(), call.arguments.c_str()});
    static_cast<deltatune_reply&>(*this) = {.stop_reason = static_cast<int>(whole_.stop_reason),
                                            .reasoning = whole_.reasoning.c_str(),
                                            .reasoning_size = whole_.reasoning.size(),
                                            .content = whole_.content.c_str(),
                                            .content_size = whole_.content.size(),
                                            .tool_calls = calls_.data(),
                                            .tool_call_count = calls_.size(),
                                            .tokens = {whole_.tokens.data(), whole_.tokens.size()},
                                            .prompt_tokens = whole_.prompt_tokens,
                                            .cached_tokens = whole_.cached_tokens,
                                            .passes = whole_.passes,
                                            .drafts_proposed = whole_.drafts_proposed,
                                            .drafts_accepted = whole_.drafts_accepted};
  }

 private:
  Reply whole_;
  std::vector<deltatune_tool_call> calls_;
};

template <class Make>
deltatune_error* create_reply(deltatune_reply** out, const Make& make) noexcept {
  return guarded([&] {
    *required(out, "reply") = nullptr;
    *out = std::make_unique<OwnedReply>(make()).release();
  });
}

ReplyOptions from_c(const deltatune_reply_options* given) {
  ReplyOptions options;
  if (given == nullptr) return options;
  if (given->max_tokens != 0) options.max_tokens = given->max_tokens;
  options.thinking = static_cast<Thinking>(given->thinking);
  if (given->decoding != nullptr) options.decoding = c::from_c(*given->decoding);
  options.stop_strings = strings_in(given->stop_strings);
  if (given->on_text == nullptr) return options;
  options.on_text = [on_text = given->on_text, context = given->context](ReplyPart part,
                                                                         std::string_view text) {
    return on_text(static_cast<int>(part), std::string(text).c_str(), text.size(), context);
  };
  return options;
}

/// `host` is a Model or a Scheduler.
Conversation start_conversation(const auto& host, const char* messages, std::size_t size) {
  if (messages == nullptr && size == 0) return Conversation(host);
  return Conversation(host, {required(messages, "messages"), size});
}

Conversation& conversation_in(deltatune_conversation* handle) {
  return required(handle, "conversation")->conversation;
}

}  // namespace
}  // namespace deltatune::c

using namespace deltatune;
using namespace deltatune::c;

deltatune_error* deltatune_encode_chat(const deltatune_model* model, const char* messages, size_t size,
                                       int thinking, int32_t* tokens, size_t room, size_t* needed) {
  return guarded([&] {
    const std::string_view json(required(messages, "messages"), size);
    offer(model_in(model).encode_chat(json, static_cast<Thinking>(thinking)), tokens, "tokens", room, needed);
  });
}

deltatune_error* deltatune_chat_decoding(const deltatune_model* model, deltatune_decoding* decoding) {
  return deltatune_chat_decoding_for(model, DELTATUNE_THINKING_MODEL_DEFAULT, decoding);
}

deltatune_error* deltatune_chat_decoding_for(const deltatune_model* model, int thinking,
                                             deltatune_decoding* decoding) {
  return guarded([&] {
    const Decoding usual = model_in(model).chat_decoding(static_cast<Thinking>(thinking));
    const auto [temperature, top_k, top_p, seed] = usual.sampling;
    *required(decoding, "decoding") = {.sampling = {temperature, top_k, top_p, seed},
                                       .min_p = usual.min_p,
                                       .repetition_penalty = usual.repetition_penalty,
                                       .presence_penalty = usual.presence_penalty,
                                       .frequency_penalty = usual.frequency_penalty};
  });
}

void deltatune_reply_free(deltatune_reply* reply) { delete static_cast<OwnedReply*>(reply); }

deltatune_error* deltatune_conversation_start(const deltatune_model* model, const char* messages, size_t size,
                                              deltatune_conversation** conversation) {
  return create(conversation, "conversation",
                [&] { return start_conversation(model_in(model), messages, size); });
}

deltatune_error* deltatune_conversation_start_on(const deltatune_scheduler* scheduler, const char* messages,
                                                 size_t size, deltatune_conversation** conversation) {
  return create(conversation, "conversation", [&] {
    return start_conversation(required(scheduler, "scheduler")->scheduler, messages, size);
  });
}

deltatune_error* deltatune_conversation_copy(const deltatune_conversation* conversation,
                                             deltatune_conversation** copy) {
  return create(copy, "copy", [&] { return required(conversation, "conversation")->conversation; });
}

void deltatune_conversation_free(deltatune_conversation* conversation) { delete conversation; }

deltatune_error* deltatune_conversation_say(deltatune_conversation* conversation, const char* text,
                                            size_t size, const deltatune_reply_options* options,
                                            deltatune_reply** reply) {
  return create_reply(reply, [&] {
    return conversation_in(conversation).say({required(text, "text"), size}, from_c(options));
  });
}

deltatune_error* deltatune_conversation_reply_to(deltatune_conversation* conversation, const char* messages,
                                                 size_t size, const deltatune_reply_options* options,
                                                 deltatune_reply** reply) {
  return create_reply(reply, [&] {
    return conversation_in(conversation).reply_to({required(messages, "messages"), size}, from_c(options));
  });
}

deltatune_error* deltatune_conversation_read(const deltatune_conversation* conversation,
                                             const int32_t* tokens, size_t count,
                                             const deltatune_reply_options* options,
                                             deltatune_reply** reply) {
  return create_reply(reply, [&] {
    return required(conversation, "conversation")
        ->conversation.read(tokens_in(tokens, count), from_c(options));
  });
}

deltatune_error* deltatune_conversation_messages(const deltatune_conversation* conversation, char* text,
                                                 size_t room, size_t* needed) {
  return guarded([&] {
    offer(required(conversation, "conversation")->conversation.messages() + '\0', text, "text", room, needed);
  });
}

deltatune_error* deltatune_turn_start(deltatune_conversation* conversation, const char* messages, size_t size,
                                      const deltatune_reply_options* options, deltatune_turn** turn) {
  return create(turn, "turn", [&] {
    return Turn(conversation_in(conversation), chat::parse_chat({required(messages, "messages"), size}),
                from_c(options));
  });
}

deltatune_error* deltatune_turn_start_rendered(deltatune_conversation* conversation, const char* messages,
                                               size_t size, const int32_t* prompt, size_t count,
                                               const deltatune_reply_options* options,
                                               deltatune_turn** turn) {
  return create(turn, "turn", [&] {
    return Turn(conversation_in(conversation), chat::parse_chat({required(messages, "messages"), size}),
                from_c(options), tokens_in(prompt, count, "prompt"));
  });
}

deltatune_error* deltatune_turn_start_constrained(deltatune_conversation* conversation, const char* messages,
                                                  size_t size, const int32_t* prompt, size_t count,
                                                  const deltatune_reply_options* options, int constraint,
                                                  deltatune_turn** turn) {
  return create(turn, "turn", [&] {
    ReplyOptions constrained = from_c(options);
    constrained.constraint = take_constraint(constraint);
    return Turn(conversation_in(conversation), chat::parse_chat({required(messages, "messages"), size}),
                constrained,
                prompt == nullptr ? std::nullopt : std::optional(tokens_in(prompt, count, "prompt")));
  });
}

deltatune_error* deltatune_chat_template(const deltatune_model* model, char* text, size_t room,
                                         size_t* needed) {
  return guarded([&] {
    const LoadedModel& loaded = LoadedModel::of(model_in(model));
    const Json description = loaded.chat->template_to_render(loaded.tokenizer());
    offer(description.dump(-1, ' ', false, Json::error_handler_t::replace) + '\0', text, "text", room,
          needed);
  });
}

deltatune_error* deltatune_template_variables(const char* messages, size_t size, char* text, size_t room,
                                              size_t* needed) {
  return guarded([&] {
    const Json variables = chat::template_variables(chat::parse_chat({required(messages, "messages"), size}));
    offer(chat::exact_json(variables) + '\0', text, "text", room, needed);
  });
}

void deltatune_turn_free(deltatune_turn* turn) { delete turn; }

deltatune_error* deltatune_turn_next(deltatune_turn* turn, const deltatune_new_text** next) {
  return guarded([&] {
    *required(next, "next") = nullptr;
    auto& [running, delta, lent] = *required(turn, "turn");
    if (running.ended()) return;
    delta = running.step();
    lent = {delta.reasoning.c_str(), delta.reasoning.size(), delta.content.c_str(), delta.content.size()};
    *next = &lent;
  });
}

deltatune_error* deltatune_turn_finish(deltatune_turn* turn, deltatune_reply** reply) {
  return create_reply(reply, [&] { return required(turn, "turn")->turn.finish(); });
}
