#include "runtime/model/chat_template.hpp"

#include "runtime/model/config_fields.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"
#include "runtime/text/unicode.hpp"

namespace deltatune {
namespace {

std::string read_jinja(const std::filesystem::path& file) {
  constexpr std::size_t max_bytes = 1 << 20;
  std::string source = read_text(file, max_bytes);
  refuse_lfs_pointer(source, file.string());
  if (text::valid_utf8_length(source) < source.size())
    throw bad_input("{} is not UTF-8; convert it to UTF-8", file.string());
  return source;
}

/// The key holds a template, or a list of named ones.
void read_embedded_templates(const ConfigFields& fields, ChatTemplate& found) {
  const Json* given = fields.find("chat_template");
  if (given == nullptr) return;
  if (given->is_string()) {
    found.source = *given;
    return;
  }
  for (const Json& named : *given) {
    if (!named.is_object() || !named.value("template", Json()).is_string()) continue;
    if (named.value("name", Json()) == "default") found.source = named["template"];
    if (named.value("name", Json()) == "tool_use") found.tool_use_source = named["template"];
  }
  if (found.source.empty())
    throw fields.refusal("chat_template", "it must be a template, or a list with one named default");
}

void read_special_tokens(const ConfigFields& fields, ChatTemplate& found) {
  for (const char* key : {"bos_token", "eos_token", "pad_token", "unk_token"}) {
    const Json* token = fields.find(key);
    if (token != nullptr && token->contains("content")) token = &(*token)["content"];
    if (token != nullptr && token->is_string()) found.special_tokens[key] = *token;
  }
}

}  // namespace

ChatTemplate read_chat_template(const Folder& folder) try {
  ChatTemplate found;
  const auto jinja = folder.find("chat_template.jinja");
  if (jinja) found.source = read_jinja(*jinja);
  if (const auto file = folder.find("additional_chat_templates/tool_use.jinja"))
    found.tool_use_source = read_jinja(*file);
  for (const char* name : {"tokenizer_config.json", "chat_template.json"}) {
    const auto file = folder.find(name);
    if (!file) continue;
    const Json settings = read_settings(*file);
    const ConfigFields fields({&settings}, file->string());
    if (found.source.empty()) read_embedded_templates(fields, found);
    read_special_tokens(fields, found);
  }
  return found;
} catch (const Error& error) {
  return {.unreadable = error};
}

}  // namespace deltatune
