#include "cli/run/prompt.hpp"

#include "cli/run/request_file.hpp"
#include "runtime/model/id_list.hpp"

namespace deltatune {
namespace {

Prompt prompt_from(const PromptSource& source, const Warn& warn) {
  if (const auto& file = source.messages_file) return read_messages(*file, warn);
  if (source.ids) return {"--ids", {}, parse_ids(*source.ids, "--ids")};
  if (const auto& file = source.ids_file) return {*file, {}, parse_ids(read_prompt_file(*file), *file)};
  if (const auto& file = source.text_file) return {*file, read_prompt_file(*file)};
  if (source.text) return {"--prompt", source.text};
  if (source.state) return {*source.state};
  throw bad_input("there is no prompt; give --prompt, --prompt-file, --ids or --ids-file");
}

}  // namespace

Prompt read_prompt(const PromptSource& source, const Warn& warn) {
  Prompt prompt = prompt_from(source, warn);
  refuse_empty_text(prompt);
  return prompt;
}

void blaming(const Prompt& prompt, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}: {}", prompt.origin, error.what()));
  }
}

void refuse_empty_text(const Prompt& prompt) {
  if (prompt.text == "") throw bad_input("{}: the prompt is empty; give some text", prompt.origin);
}

}  // namespace deltatune
