#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "deltatune/conversation.hpp"
#include "runtime/api/completer.hpp"
#include "runtime/api/prefix_cache.hpp"
#include "runtime/chat/reply_reader.hpp"

namespace deltatune {

/// What stands behind a Conversation.
struct RunningConversation {
  [[nodiscard]] chat::ReplyReader reader_for(const chat::Chat& asked, const ReplyOptions& options) const;

  std::shared_ptr<const LoadedModel> model;
  chat::Chat chat;
  PrefixCache cache;
  bool replying = false;
};

/// `reason` is why the tokens ended, unless the reader met a stop string.
Reply reply_of(const chat::ReplyReader& reader, std::vector<Token> tokens, StopReason reason);

/// One reply of a conversation, a token at a time. It works on a copy of the messages, which replaces them
/// only in `finish`. The options' callback is the caller's business.
class Turn {
 public:
  /// Computes the prompt, which is the format's unless it comes `rendered`. The turn may outlive the
  /// Conversation.
  Turn(Conversation& conversation, chat::Chat added, const ReplyOptions& options,
       std::optional<std::vector<Token>> rendered = {});

  [[nodiscard]] bool ended() const {
    return !reply_ || reader_.met_stop_string() || reply_->completer.ended();
  }

  /// Generates one token.
  void step();

  /// What is new in this part since the last call.
  std::string take_text(ReplyPart part);
  [[nodiscard]] ReplyPart current_part() const { return reader_.current_part(); }

  /// Adds the reply so far to the conversation, which is then free for another turn.
  Reply finish();

 private:
  struct Underway {
    PrefixCache::Prefilled prefilled;
    Completer completer;
  };

  /// Holds a conversation and marks it as replying.
  using Claim = std::shared_ptr<RunningConversation>;
  static Claim claim(const std::shared_ptr<RunningConversation>& conversation);

  [[nodiscard]] int room_after(int length) const;

  Claim conversation_;
  chat::Chat chat_;
  chat::ReplyReader reader_;
  int max_tokens_;
  std::vector<Token> prompt_;
  std::optional<Underway> reply_;  ///< Empty once finished.
  std::array<std::size_t, 2> taken_{};
};

}  // namespace deltatune
