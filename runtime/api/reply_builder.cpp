#include "runtime/api/reply_builder.hpp"

#include <algorithm>
#include <utility>

#include "runtime/api/answer_constraint.hpp"
#include "runtime/chat/json_text.hpp"
#include "runtime/chat/prompt.hpp"

namespace deltatune {

bool pass_on(const ReplyDelta& delta, const ReplyOptions& options) {
  // The callback hears of each token, even if no text is new.
  const auto pass_text = [&](ReplyPart part, const std::string& text) {
    return !options.on_text || (text.empty() && part != delta.current_part) || options.on_text(part, text);
  };
  return pass_text(ReplyPart::reasoning, delta.reasoning) && pass_text(ReplyPart::content, delta.content) &&
         (!options.on_tool_call || std::ranges::all_of(delta.tool_calls, std::cref(options.on_tool_call)));
}

ReplyBuilder::ReplyBuilder(const LoadedModel& model, const chat::Chat& chat, const ReplyOptions& options,
                           std::size_t prompt_tokens)
    : reader_(model.tokenizer(), model.chat->thinks(options.thinking, chat), chat.tools.value_or(Json()),
              options.stop_strings, chat::continued_answer(chat), options.stop_in_reasoning),
      prompt_tokens_(static_cast<int>(prompt_tokens)) {}

ReplyDelta ReplyBuilder::take_delta() {
  const auto take = [&](ReplyPart part, std::size_t& taken) {
    const std::string& text = reader_.text_of(part);
    return text.substr(std::exchange(taken, text.size()));
  };
  return {.current_part = reader_.current_part(),
          .reasoning = take(ReplyPart::reasoning, reasoning_taken_),
          .content = take(ReplyPart::content, content_taken_),
          .tool_calls = calls_from(std::exchange(calls_taken_, calls().size())),
          .call_deltas = reader_.take_call_deltas()};
}

Reply ReplyBuilder::reply(Completion completion) const {
  return {.stop_reason = met_stop_string() ? StopReason::stop_string : completion.stop_reason,
          .reasoning = reader_.text_of(ReplyPart::reasoning),
          .content = reader_.text_of(ReplyPart::content),
          .tool_calls = calls_from(0),
          .tokens = std::move(completion.tokens),
          .prompt_tokens = prompt_tokens_,
          .cached_tokens = completion.cached_tokens,
          .passes = completion.passes,
          .drafts_proposed = completion.drafts_proposed,
          .drafts_accepted = completion.drafts_accepted};
}

std::vector<ToolCall> ReplyBuilder::calls_from(std::size_t first) const {
  std::vector<ToolCall> written;
  for (const chat::Call& call : std::span(calls()).subspan(first))
    written.push_back({call.name, chat::exact_json(call.arguments)});
  return written;
}

ChatRequest make_chat_request(const LoadedModel& model, const chat::Chat& chat, const ReplyOptions& options,
                              std::optional<std::vector<Token>> rendered) {
  const Tokenizer& tokenizer = model.tokenizer();
  const bool thinking = model.chat->thinks(options.thinking, chat);
  Decoding decoding = options.decoding ? *options.decoding : model.chat->decoding(thinking);
  if (options.max_tokens < 1)
    throw bad_input("a reply cannot have {} tokens; give 1 or more", options.max_tokens);
  std::vector<Token> prompt =
      rendered ? std::move(*rendered)
               : chat::format_prompt(chat, model.chat->format(), thinking).encode(tokenizer);
  auto builder = std::make_shared<ReplyBuilder>(model, chat, options, prompt.size());
  std::shared_ptr<Constraint> constraint = options.constraint;
  if (constraint && !chat::continued_answer(chat).content.empty())
    throw bad_input("a constraint cannot apply to an answer that has begun; leave out the final message");
  if (constraint && thinking) constraint = after_reasoning(std::move(constraint), model.vocab);
  return {std::move(prompt),
          {.max_tokens = options.max_tokens,
           .decoding = std::move(decoding),
           .constraint = std::move(constraint),
           .cache_salt = options.cache_salt},
          std::move(builder)};
}

}  // namespace deltatune
