#include "cli/run/request_file.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "runtime/chat/field.hpp"
#include "runtime/chat/messages.hpp"
#include "runtime/chat/python_text.hpp"
#include "runtime/chat/request_fields.hpp"
#include "runtime/sampling/check.hpp"

namespace deltatune {
namespace {

using chat::Field;

constexpr std::size_t max_batch_bytes = 256 << 20;
constexpr const char* line_advice =
    R"(give each line an object such as {"ids": [1, 2]} or {"prompt": "text"})";

constexpr auto request_keys =
    std::to_array<std::string_view>({"id", "ids", "prompt", "messages", "max_tokens", "max_completion_tokens",
                                     "max_new_tokens", "temperature", "top_k", "top_p", "min_p", "seed",
                                     "repetition_penalty", "presence_penalty", "frequency_penalty", "stop"});
constexpr auto chat_keys =
    std::to_array<std::string_view>({"tools", "chat_template_kwargs", "enable_thinking", "reasoning_effort",
                                     "preserve_thinking", "continue_final_message"});

/// Other programs' keys that would change the result. A table's other columns would not.
constexpr auto unsupported_keys = std::to_array<std::string_view>(
    {"allowed_tokens", "best_of", "do_sample", "grammar", "json_schema", "logit_bias", "min_tokens", "n",
     "n_predict", "options", "repeat_penalty", "sampling_params", "stop_strings", "suffix", "system",
     "typical_p"});

bool has_key(const auto& keys, std::string_view key) { return std::ranges::find(keys, key) != keys.end(); }

/// So that Top-P and topP are seen to mean top_p.
std::string letters_of(std::string_view key) {
  std::string letters = lower_case(key);
  std::erase_if(letters, [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
  return letters;
}

/// Returns the keys that are ignored, separated by commas.
std::string check_other_keys(const Field& request) {
  std::string unread;
  for (const auto& [key, value] : request.value->get_ref<const Json::object_t&>()) {
    const bool is_read = has_key(request_keys, key) || (has_key(chat_keys, key) && request.at("messages"));
    if (is_read || value.empty() || (key == "n" && value == 1)) continue;
    if (has_key(chat_keys, key)) throw request.at(key).refusal("that goes only with `messages`");
    if (has_key(unsupported_keys, key))
      throw request.at(key).refusal("that key is not supported, so remove it");
    const auto* meant = std::ranges::find(request_keys, letters_of(key), letters_of);
    if (meant != request_keys.end()) throw request.at(key).refusal(fmt::format("spell the key `{}`", *meant));
    unread += (unread.empty() ? "" : ", ") + key;
  }
  return unread;
}

void read_options(const Field& request, Prompt& prompt) {
  prompt.decoding = chat::read_decoding(request);
  check_decoding(prompt.decoding.over({}), std::numeric_limits<int>::max());  // No key names a token.
  for (const char* key : {"max_new_tokens", "max_tokens", "max_completion_tokens"}) {
    if (const auto limit = chat::read_count(request.at(key))) prompt.max_tokens = limit;
  }
  prompt.stop_strings = chat::read_stop_strings(request.at("stop"));
  if (const Field id = request.at("id")) prompt.id = *id.value;
}

void read_content(const Field& request, Prompt& prompt) {
  const Field ids = request.at("ids"), text = request.at("prompt");
  if (ids && text) throw bad_input("it has both `ids` and `prompt`; give one");
  if (ids && request.at("messages")) throw bad_input("it has both `ids` and `messages`; give one");
  if (request.at("messages")) {
    prompt.messages = chat::read_chat(*request.value);
  } else if (ids) {
    prompt.ids = chat::read_ids(ids);
    if (prompt.ids.empty()) throw bad_input("the prompt is empty; give at least one token id");
  } else if (text) {
    prompt.text = text.string();
  } else {
    throw bad_input("it has neither `ids`, `prompt` nor `messages`; {}", line_advice);
  }
}

/// The first request with ignored keys sets `warning`.
Prompt read_request(const Json& request, const std::string& origin, std::string& warning) {
  Prompt prompt{origin};
  blaming(prompt, [&] {
    read_options({&request}, prompt);
    read_content({&request}, prompt);
    const std::string unread = check_other_keys({&request});
    if (warning.empty() && !unread.empty())
      warning = fmt::format("{}: passing over {}", origin, excerpt(unread));
  });
  refuse_empty_text(prompt);
  return prompt;
}

Json parse_line(std::string_view line, const std::string& origin) try {
  return parse_json_exactly(chat::rstrip(line), origin);
} catch (const Error& error) {
  constexpr std::string_view parsers_own_count = "line 1, ";
  std::string message = error.what();
  if (const std::size_t at = message.find(parsers_own_count, origin.size()); at != std::string::npos) {
    message.erase(at, parsers_own_count.size());
  }
  throw bad_input("{}; {}", message, line_advice);
}

}  // namespace

std::vector<Prompt> parse_batch(ByteSource bytes, const std::string& origin, const Warn& warn) {
  LineReader lines(std::move(bytes), origin);
  std::vector<Prompt> prompts;
  std::string warning;
  while (const auto line = lines.next()) {
    if (!chat::strip(*line).empty())
      prompts.push_back(read_request(parse_line(*line, lines.place()), lines.place(), warning));
  }
  if (prompts.empty()) throw bad_input("{} is empty; {}", origin, line_advice);
  if (!warning.empty() && warn) warn(warning);
  return prompts;
}

std::vector<Prompt> read_batch(const std::string& file, const Warn& warn) {
  return parse_batch(bytes_of_file(file, max_batch_bytes), file, warn);
}

Prompt read_messages(const std::string& file, const Warn& warn) {
  Json request = parse_json_exactly(read_prompt_file(file), file);
  if (request.is_array()) request = Json::object({{"messages", std::move(request)}});
  if (chat::member(request, "messages") == nullptr)
    throw bad_input("{}: there are no messages; give an array of them, or an object with `messages`", file);
  std::string warning;
  Prompt prompt = read_request(request, file, warning);
  if (!warning.empty() && warn) warn(warning);
  return prompt;
}

}  // namespace deltatune
