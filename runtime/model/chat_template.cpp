#include "runtime/model/chat_template.hpp"

#include "runtime/model/config_fields.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {

std::string read_chat_template(const Folder& folder) try {
  constexpr std::size_t max_bytes = 1 << 20;
  if (const auto file = folder.find("chat_template.jinja")) return read_text(*file, max_bytes);
  const auto config = folder.find("tokenizer_config.json");
  if (!config) return "";

  const Json source = read_settings(*config).value("chat_template", Json());
  if (source.is_string()) return source;
  for (const Json& named : source) {
    if (!named.is_object() || named.value("name", Json()) != "default") continue;
    if (const Json text = named.value("template", Json()); text.is_string()) return text;
  }
  return "";
} catch (const Error&) {
  return "";
}

}  // namespace deltatune
