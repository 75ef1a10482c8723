#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "deltatune/completion.hpp"
#include "deltatune/error.hpp"
#include "deltatune/model.hpp"

namespace deltatune {

enum class ReplyPart { reasoning = 0, content = 1 };

/// Is called at least once for each token, and the texts of a part add up to that part of the Reply. A text
/// is whole UTF-8 characters, and is empty while they are held back. False stops the reply.
using OnReplyText = std::function<bool(ReplyPart part, std::string_view text)>;

struct ToolCall {
  std::string name;
  std::string arguments;  ///< A JSON object, with each number as the model wrote it.
};

/// Gets each of the Reply's calls once it is complete. False stops the reply.
using OnToolCall = std::function<bool(const ToolCall& call)>;

struct ReplyOptions {
  int max_tokens = 32768;  ///< Reasoning included. Memory is taken as the reply grows.
  Thinking thinking = Thinking::model_default;
  std::optional<Decoding> decoding;       ///< Without one, the model's `chat_decoding(thinking)`.
  std::vector<std::string> stop_strings;  ///< The reply ends before the first that it completes.
  OnReplyText on_text;
  OnToolCall on_tool_call;

  bool stop_in_reasoning = true;           ///< False looks for stop strings in the answer alone.
  std::shared_ptr<Constraint> constraint;  ///< For the answer: it gets the tokens after any reasoning.
  std::string cache_salt;                  ///< As in CompletionOptions.
};

struct Reply {
  StopReason stop_reason = StopReason::limit;
  std::string reasoning, content;  ///< Without blank lines before, or white space after.
  std::vector<ToolCall> tool_calls;

  std::vector<Token> tokens;  ///< All that were generated.
  int prompt_tokens = 0;      ///< Of the whole conversation before this reply.
  int cached_tokens = 0;      ///< Those of them that came from the prefix cache.
  int passes = 0, drafts_proposed = 0, drafts_accepted = 0;  ///< As in Completion.
};

class Scheduler;
struct RunningConversation;

/// A chat's messages. Each turn goes on from what the model's prefix cache holds of them. One thread at a
/// time may use it, and callbacks run on that thread. A call that throws leaves the messages as they were.
class DELTATUNE_API Conversation {
 public:
  /// `messages` is JSON as for Model::encode_chat, but needs no user's message yet. Keeps the model alive.
  explicit Conversation(const Model& model, std::string_view messages = "[]");

  /// Its turns share passes with the scheduler's other requests. They are refused once the scheduler is gone.
  explicit Conversation(const Scheduler& scheduler, std::string_view messages = "[]");

  /// A copy is independent, and runs on the same scheduler, if any.
  Conversation(const Conversation& other);
  Conversation& operator=(const Conversation& other);

  /// The conversation moved from can only be assigned to or destroyed.
  Conversation(Conversation&& other) noexcept = default;
  Conversation& operator=(Conversation&& other) noexcept = default;
  ~Conversation() = default;

  /// Adds a user's message, which is plain text, and then the model's reply.
  Reply say(std::string_view text, const ReplyOptions& options = {});

  /// The same for any number of messages in JSON, such as tools' results. `tools` replace the earlier ones,
  /// and the template's settings hold for this turn alone.
  Reply reply_to(std::string_view messages, const ReplyOptions& options = {});

  /// Splits tokens that were generated elsewhere, as by a Scheduler, by the conversation's tools and the
  /// options' thinking and stop strings. Nothing is added to the conversation.
  [[nodiscard]] Reply read(const std::vector<Token>& tokens, const ReplyOptions& options = {}) const;

  /// A JSON object with `messages` and any `tools`, from which a conversation can be made again.
  [[nodiscard]] std::string messages() const;

 private:
  friend class Turn;

  std::shared_ptr<RunningConversation> running_;
};

}  // namespace deltatune
