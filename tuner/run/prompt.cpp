#include "tuner/run/prompt.hpp"

#include "runtime/chat/messages.hpp"
#include "runtime/model/id_list.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr std::size_t max_prompt_bytes = 16 << 20;

/// A key such as "temperature" looks as if it worked, and so gets a warning.
std::string read_messages(const std::string& file, const Warn& warn) {
  std::string json = read_text(file, max_prompt_bytes);
  const Json document = parse_json(json, file);
  try {
    chat::check_order(chat::read_chat(document));
  } catch (const Error& error) {
    throw bad_input("{}: {}", file, error.what());
  }
  if (!document.is_object()) return json;
  std::string keys;
  for (const auto& [key, value] : document.get_ref<const Json::object_t&>()) {
    if (key != "messages" && key != "tools") keys += (keys.empty() ? "" : ", ") + key;
  }
  if (!keys.empty() && warn)
    warn(fmt::format("{}: only `messages` and `tools` are read, and not: {}", file, excerpt(keys)));
  return json;
}

Prompt prompt_from(const PromptSource& source, const Warn& warn) {
  if (const auto& file = source.messages_file)
    return {.origin = *file, .messages = read_messages(*file, warn), .thinking = source.thinking};
  if (source.ids) return {"--ids", {}, parse_ids(*source.ids, "--ids")};
  if (const auto& file = source.ids_file)
    return {*file, {}, parse_ids(read_text(*file, max_prompt_bytes), *file)};
  if (const auto& file = source.text_file) return {*file, read_text(*file, max_prompt_bytes)};
  if (source.text) return {"--prompt", source.text};
  if (source.state) return {*source.state};
  throw bad_input("there is no prompt; give --prompt, --prompt-file, --ids or --ids-file");
}

}  // namespace

Prompt read_prompt(const PromptSource& source, const Warn& warn) {
  Prompt prompt = prompt_from(source, warn);
  refuse_empty_text(prompt);
  if (source.text_file && prompt.text->find("\r\n") != std::string::npos && warn) {
    warn(fmt::format(
        "{} has CRLF line ends, which give other tokens than LF; if that is not meant, save it with LF",
        prompt.origin));
  }
  return prompt;
}

void refuse_empty_text(const Prompt& prompt) {
  if (prompt.text == "") throw bad_input("{}: the prompt is empty; give some text", prompt.origin);
}

}  // namespace deltatune
