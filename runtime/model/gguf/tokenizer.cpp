#include "runtime/model/gguf/tokenizer.hpp"

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"
#include "runtime/text/byte_level.hpp"
#include "runtime/text/definition.hpp"
#include "runtime/text/qwen.hpp"
#include "runtime/text/unicode.hpp"

namespace deltatune {
namespace {

enum class TokenType { normal = 1, control = 3, user_defined = 4, padding = 5 };

const std::vector<std::string_view>& string_list(const Gguf& gguf, const char* key) {
  const auto found = gguf.string_lists.find(key);
  if (found == gguf.string_lists.end()) throw bad_input("{}: {} is missing", gguf.origin, key);
  return found->second;
}

void add_token(const Gguf& gguf, std::string_view spelling, std::int32_t id, const Json& type,
               text::Definition& definition) {
  if (type == TokenType::normal) return definition.add_spelled(spelling, id);
  if (type == TokenType::padding) return;
  if ((type != TokenType::control && type != TokenType::user_defined) || spelling.empty()) {
    throw bad_input("{}: token {}, '{}', has the token_type {}, which is not supported", gguf.origin, id,
                    excerpt(spelling), type.dump());
  }
  definition.added.push_back({std::string(spelling), id});
  // A word of the vocabulary may have been made an added token as well, and merges still name it.
  if (text::bytes_spelled_by(spelling) == spelling) definition.add_spelled(spelling, id);
}

void add_tokens(const Gguf& gguf, text::Definition& definition) {
  const auto& tokens = string_list(gguf, "tokenizer.ggml.tokens");
  if (tokens.empty() || tokens.size() > text::max_token_count) {
    throw bad_input("{}: the tokenizer has {} tokens, and may have 1 to {}", gguf.origin, tokens.size(),
                    text::max_token_count);
  }
  const Json* types = gguf.fields().find("tokenizer.ggml.token_type");
  if (types == nullptr || !types->is_array() || types->size() != tokens.size()) {
    throw bad_input("{}: tokenizer.ggml.token_type must list the type of each of {} tokens", gguf.origin,
                    tokens.size());
  }
  for (std::int32_t id = 0; id < std::ssize(tokens); ++id)
    add_token(gguf, tokens[id], id, (*types)[id], definition);
}

ChatTemplate chat_template_of(const Gguf& gguf) try {
  const ConfigFields fields = gguf.fields();
  const auto source = [&](const char* key) -> std::string {
    const Json* value = fields.find(key);
    if (value == nullptr) return "";
    std::string jinja = value->is_string() ? value->get<std::string>() : "";
    if (!value->is_string() || text::valid_utf8_length(jinja) < jinja.size())
      throw fields.refusal(key, "it must be text in UTF-8");
    return jinja;
  };
  ChatTemplate found{source("tokenizer.chat_template"), source("tokenizer.chat_template.tool_use")};
  const auto& tokens = string_list(gguf, "tokenizer.ggml.tokens");
  for (const auto& [variable, key] : {std::pair("bos_token", "tokenizer.ggml.bos_token_id"),
                                      std::pair("eos_token", "tokenizer.ggml.eos_token_id"),
                                      std::pair("pad_token", "tokenizer.ggml.padding_token_id")}) {
    const Json* id = fields.find(key);
    if (id != nullptr && id->is_number_integer() && id->get<std::size_t>() < tokens.size())
      found.special_tokens[variable] = tokens[id->get<std::size_t>()];
  }
  return found;
} catch (const Error& error) {
  return {.unreadable = error};
}

}  // namespace

TokenizerFiles tokenizer_files_of(const Gguf& gguf) {
  const ConfigFields fields = gguf.fields();
  const Json* kind = fields.find("tokenizer.ggml.model");
  if (kind == nullptr || *kind == "none" || *kind == "no_vocab") return {};
  fields.expect("tokenizer.ggml.model", {"gpt2"});
  fields.expect("tokenizer.ggml.pre", {"qwen35", "qwen2"});
  for (const char* key :
       {"tokenizer.ggml.add_bos_token", "tokenizer.ggml.add_eos_token", "tokenizer.ggml.add_space_prefix"}) {
    fields.expect(key, {false});
  }

  // The file stores no pattern, and only new ones mention the normalisation that the model was trained with.
  const bool older_pattern = gguf.metadata.value("tokenizer.ggml.pre", Json()) == "qwen2";
  text::Definition definition{.nfc = true,
                              .split_patterns = {older_pattern ? text::qwen2_pattern : text::qwen35_pattern}};
  add_tokens(gguf, definition);
  for (const std::string_view merge : string_list(gguf, "tokenizer.ggml.merges")) {
    if (!definition.add_merge(merge)) {
      throw bad_input("{}: the merge '{}' is not two byte-level tokens; fetch it again", gguf.origin,
                      excerpt(merge));
    }
  }
  return {.tokenizer = Tokenizer(std::move(definition), gguf.origin),
          .chat_template = chat_template_of(gguf)};
}

}  // namespace deltatune
