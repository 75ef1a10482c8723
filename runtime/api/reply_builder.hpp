// From messages to a request, and from its tokens to a Reply, for conversations and schedulers alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "deltatune/conversation.hpp"
#include "runtime/api/loaded_model.hpp"
#include "runtime/chat/reply_reader.hpp"

namespace deltatune {

/// What a token adds to a reply.
struct ReplyDelta {
  [[nodiscard]] bool empty() const {
    return reasoning.empty() && content.empty() && tool_calls.empty() && call_deltas.empty();
  }

  ReplyPart current_part = ReplyPart::content;
  std::string reasoning, content;
  std::vector<ToolCall> tool_calls;
  std::vector<chat::CallDelta> call_deltas;  ///< The same calls, as they are written.
};

/// Calls the options' callbacks, and says whether they want more.
bool pass_on(const ReplyDelta& delta, const ReplyOptions& options);

class ReplyBuilder {
 public:
  ReplyBuilder(const LoadedModel& model, const chat::Chat& chat, const ReplyOptions& options,
               std::size_t prompt_tokens = 0);

  void push(Token token, std::string_view text) { reader_.push(token, text); }

  /// Releases what was held back.
  void finish(StopReason reason) { reader_.finish(reason == StopReason::end_token); }

  /// What is new since the last call.
  ReplyDelta take_delta();

  [[nodiscard]] bool met_stop_string() const { return reader_.met_stop_string(); }
  [[nodiscard]] std::string stop_string() const { return reader_.stop_string(); }
  [[nodiscard]] const std::vector<chat::Call>& calls() const { return reader_.calls(); }
  [[nodiscard]] Reply reply(Completion completion) const;

 private:
  [[nodiscard]] std::vector<ToolCall> calls_from(std::size_t first) const;

  chat::ReplyReader reader_;
  int prompt_tokens_;
  std::size_t reasoning_taken_ = 0, content_taken_ = 0, calls_taken_ = 0;
};

/// All that it takes to generate the assistant's next message. The builder, not `options`, has the stop
/// strings.
struct ChatRequest {
  std::vector<Token> prompt;
  CompletionOptions options;
  std::shared_ptr<ReplyBuilder> builder;
};

/// The prompt is the format's, unless it comes `rendered`. The options' callbacks are the caller's business.
ChatRequest make_chat_request(const LoadedModel& model, const chat::Chat& chat, const ReplyOptions& options,
                              std::optional<std::vector<Token>> rendered = {});

}  // namespace deltatune
