#include "runtime/model/token_settings.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "runtime/model/config_fields.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"
#include "runtime/text/definition.hpp"

namespace deltatune {
namespace {

constexpr std::array<std::string_view, 7> usual_roles{"bos_token", "eos_token", "unk_token", "sep_token",
                                                      "pad_token", "cls_token", "mask_token"};

/// Empty if the folder lacks it.
struct SettingsFile {
  SettingsFile(const Folder& folder, const char* name)
      : origin(folder.file(name)), json(folder.find(name) ? read_settings(origin) : Json::object()) {}

  [[nodiscard]] ConfigFields fields() const { return {{&json}, origin}; }

  std::string origin;
  Json json;
};

class TokenSettingsReader {
 public:
  TokenSettings read(const Folder& folder) && {
    const SettingsFile config(folder, "tokenizer_config.json"), roles(folder, "special_tokens_map.json");
    for (const char* key : {"add_prefix_space", "split_special_tokens", "fast_tokenizer_files"})
      expect_unset(config, config.json, key);
    for (const SettingsFile* file : {&config, &roles}) {
      if (const Json* end = file->fields().find("eos_token"))
        settings_.end_texts.push_back(text_in(*file, *end));
    }

    // The newer list makes transformers pass over the two older files.
    if (const Json* listed = config.fields().find("added_tokens_decoder")) {
      read_listed(config, *listed);
      read_roles({&config});
      read_extras({&config});
    } else {
      read_roles({&roles, &config});
      read_extras({&config, &roles});
      read_older_list(SettingsFile(folder, "added_tokens.json"));
    }
    return std::move(settings_);
  }

 private:
  void read_listed(const SettingsFile& file, const Json& listed) {
    if (!listed.is_object()) throw file.fields().refusal("added_tokens_decoder", "it must map ids to tokens");
    for (const auto& [key, token] : listed.get_ref<const Json::object_t&>()) {
      std::size_t id = 0;
      const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
      const bool is_number = error == std::errc() && end == key.data() + key.size();
      const bool special = token.contains("special") && token["special"] == true;
      settings_.overriding[id_in(file, is_number ? Json(id) : Json(key))] = token_in(file, token, special);
    }
  }

  void read_older_list(const SettingsFile& file) {
    std::set<std::string_view> special;
    for (const DeclaredToken& token : settings_.special) special.insert(token.text);
    for (const auto& [text, id] : file.json.get_ref<const Json::object_t&>())
      settings_.yielding[id_in(file, id)] = token_in(file, text, special.contains(text));
  }

  /// The first file to fill a role wins.
  void read_roles(std::initializer_list<const SettingsFile*> files) {
    for (const std::string_view role : usual_roles) {
      const auto* file =
          std::ranges::find_if(files, [&](const auto* any) { return any->json.contains(role); });
      if (file != files.end()) add_special(**file, (*file)->json[role]);
    }
    for (const SettingsFile* file : files) {
      for (const auto& [key, token] : file->json.get_ref<const Json::object_t&>()) {
        if (key.ends_with("_token") && (token.is_string() || token.contains("content")) &&
            std::ranges::count(usual_roles, key) == 0)
          add_special(*file, token);
      }
    }
  }

  /// The older key counts only until some list has been read.
  void read_extras(std::initializer_list<const SettingsFile*> files) {
    bool has_list = false;
    for (const SettingsFile* file : files) {
      for (const bool older : {false, true}) {
        const Json* tokens =
            file->fields().find(older ? "additional_special_tokens" : "extra_special_tokens");
        if (tokens == nullptr || (older && has_list)) continue;
        for (const Json& token : *tokens) add_special(*file, token);
        has_list |= tokens->is_array() && !tokens->empty();
      }
    }
  }

  void add_special(const SettingsFile& file, const Json& token) {
    if (!token.is_null() && !text_in(file, token).empty())
      settings_.special.push_back(token_in(file, token, true));
  }

  DeclaredToken token_in(const SettingsFile& file, const Json& token, bool special) {
    for (const char* flag : {"single_word", "lstrip", "rstrip"}) expect_unset(file, token, flag);
    const std::string text = text_in(file, token);
    if (text.empty()) throw file.fields().refusal("an added token", token, "it must have some text");
    return {text, token.contains("normalized") ? token["normalized"] == true : !special, file.origin};
  }

  static std::string text_in(const SettingsFile& file, const Json& token) {
    const Json& text = token.contains("content") ? token["content"] : token;
    if (!text.is_string())
      throw file.fields().refusal("a token", token, "it must be text, or have a content that is");
    return text;
  }

  static std::int32_t id_in(const SettingsFile& file, const Json& id) {
    if (id.is_number_unsigned() && id.get<std::uint64_t>() < text::max_token_count) return id;
    throw file.fields().refusal("a token's id", id,
                                fmt::format("it must be a whole number below {}", text::max_token_count));
  }

  void expect_unset(const SettingsFile& file, const Json& scope, const char* key) {
    if (settings_.unsupported || !scope.contains(key) || scope[key].empty() || scope[key] == false) return;
    settings_.unsupported = file.fields().refusal(key, scope[key], text::unsupported_advice);
  }

  TokenSettings settings_;
};

}  // namespace

TokenSettings read_token_settings(const Folder& folder) { return TokenSettingsReader().read(folder); }

}  // namespace deltatune
