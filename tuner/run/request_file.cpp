#include "tuner/run/request_file.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "runtime/chat/field.hpp"
#include "runtime/chat/json_text.hpp"
#include "runtime/chat/messages.hpp"
#include "runtime/chat/python_text.hpp"
#include "runtime/chat/stop_strings.hpp"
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

/// Gives those that are passed over, separated by commas.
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

Json number_in(const Field& field) {
  Json number = Json::parse(chat::exact_json(*field.value));
  if (!number.is_number()) throw field.refusal("give a number");
  return number;
}

void read_number(const Field& field, std::optional<float>& value) {
  if (field) value = number_in(field).get<float>();
}

/// A table writes 20.0 in a column that has empty cells.
template <class Integer>
void read_number(const Field& field, std::optional<Integer>& value) {
  if (!field) return;
  constexpr Integer most = std::numeric_limits<Integer>::max();
  constexpr double exact_limit = 0x1p53;
  Json number = number_in(field);
  if (const double real = number;
      number.is_number_float() && real >= 0 && real < exact_limit && real == std::floor(real))
    number = static_cast<std::uint64_t>(real);
  if (!number.is_number_unsigned() || number.get<std::uint64_t>() > static_cast<std::uint64_t>(most))
    throw field.refusal(fmt::format("give a whole number from 0 to {}", most));
  value = number.get<Integer>();
}

void read_options(const Field& request, Prompt& prompt) {
  DecodingOptions& decoding = prompt.decoding;
  read_number(request.at("temperature"), decoding.temperature);
  read_number(request.at("top_k"), decoding.top_k);
  read_number(request.at("top_p"), decoding.top_p);
  read_number(request.at("min_p"), decoding.min_p);
  read_number(request.at("seed"), decoding.seed);
  read_number(request.at("repetition_penalty"), decoding.repetition_penalty);
  read_number(request.at("presence_penalty"), decoding.presence_penalty);
  read_number(request.at("frequency_penalty"), decoding.frequency_penalty);
  check_decoding(decoding.over({}), std::numeric_limits<int>::max());  // No key names a token.
  for (const char* key : {"max_new_tokens", "max_tokens", "max_completion_tokens"})
    read_number(request.at(key), prompt.max_tokens);
  if (const Field stop = request.at("stop")) {
    for (const Json& each : *stop.value) prompt.stop_strings.push_back(Field{&each, "stop"}.string());
    const chat::StopStrings checked(prompt.stop_strings);
  }
  if (const Field id = request.at("id")) prompt.id = *id.value;
}

std::vector<Token> ids_in(const Field& list) {
  if (!list.value->is_array()) throw list.refusal("give an array of token ids");
  if (list.value->empty()) throw bad_input("the prompt is empty; give at least one token id");
  std::vector<Token> ids;
  for (const Json& id : *list.value) {
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() > std::numeric_limits<Token>::max()) {
      throw bad_input("entry {} of `ids`, {}, is not a token id; give whole numbers such as 7",
                      ids.size() + 1, excerpt(chat::exact_json(id), 40));
    }
    ids.push_back(id.get<Token>());
  }
  return ids;
}

void read_content(const Field& request, Prompt& prompt) {
  const Field ids = request.at("ids"), text = request.at("prompt");
  if (ids && text) throw bad_input("it has both `ids` and `prompt`; give one");
  if (ids && request.at("messages")) throw bad_input("it has both `ids` and `messages`; give one");
  if (request.at("messages")) {
    prompt.messages = chat::read_chat(*request.value);
  } else if (ids) {
    prompt.ids = ids_in(ids);
  } else if (text) {
    prompt.text = text.string();
  } else {
    throw bad_input("it has neither `ids`, `prompt` nor `messages`; {}", line_advice);
  }
}

/// The first request with keys that are passed over leaves its `warning`.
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
