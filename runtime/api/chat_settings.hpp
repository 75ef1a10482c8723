#pragma once

#include <atomic>
#include <string>

#include "deltatune/model.hpp"
#include "runtime/chat/formats.hpp"
#include "runtime/chat/messages.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/sampling/decoding_options.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

/// How a model chats. What is wrong with that is said at a chat, so that the model's other uses go on.
class ChatSettings {
 public:
  /// `named` is the caller's choice of format, or null.
  ChatSettings(ChatTemplate chat_template, const chat::Format* named, ChatSampling sampling, Warn warn);

  /// Refuses a template that is not built in.
  [[nodiscard]] const chat::Format& format() const;

  /// By the option, or else by the chat's `enable_thinking`, or else by the format.
  [[nodiscard]] bool thinks(Thinking thinking, const chat::Chat& chat = {}) const;

  /// `given` over the checkpoint's. Sampling that is not supported is refused, unless a temperature is given.
  [[nodiscard]] Decoding decoding(bool thinking, const DecodingOptions& given = {}) const;

  /// For a caller that runs Jinja, as deltatune_chat_template gives it. Null if the format is built in.
  [[nodiscard]] Json template_to_render(const Tokenizer& tokenizer) const;

 private:
  ChatTemplate template_;
  const chat::Format* format_;
  ChatSampling sampling_;
  Warn warn_;
  mutable std::atomic<bool> must_warn_ = false;
};

}  // namespace deltatune
