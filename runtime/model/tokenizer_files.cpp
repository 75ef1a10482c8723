#include "runtime/model/tokenizer_files.hpp"

#include <unordered_map>

#include "runtime/model/token_settings.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"
#include "runtime/text/byte_level.hpp"
#include "runtime/text/qwen.hpp"

namespace deltatune {
namespace {

/// Moves the definition's own added tokens among those of the other files.
DeclaredTokens gather_added(text::Definition& definition, const std::string& origin,
                            const TokenSettings& settings) {
  DeclaredTokens tokens = settings.overriding;
  for (const bool normalized : {false, true}) {
    for (const text::Token& token :
         std::exchange(normalized ? definition.added_normalized : definition.added, {}))
      tokens.try_emplace(token.id, DeclaredToken{token.bytes, normalized, origin});
  }
  tokens.insert(settings.yielding.begin(), settings.yielding.end());
  return tokens;
}

/// Numbers added tokens as transformers does, whatever their files say: one that is known keeps its id, and
/// a new one gets the next.
class TokenAdder {
 public:
  explicit TokenAdder(text::Definition& definition) : definition_(definition) {
    for (const auto* list : {&definition.vocabulary, &definition.output_only}) {
      for (const text::Token& token : *list) next_ = std::max(next_, token.id + 1);
    }
  }

  /// Gives each token's id.
  std::vector<std::int32_t> add(const std::vector<DeclaredToken>& tokens) {
    const Ids known = ids_in_vocabulary(tokens);
    Ids added;
    std::vector<std::int32_t> ids;
    for (const DeclaredToken& token : tokens) {
      const auto [entry, is_new] = added.try_emplace(token.text);
      if (is_new) {
        entry->second = known.contains(token.text) ? known.at(token.text) : next_++;
        (token.normalized ? definition_.added_normalized : definition_.added)
            .push_back({token.text, entry->second});
      }
      ids.push_back(entry->second);
    }
    return ids;
  }

 private:
  using Ids = std::unordered_map<std::string_view, std::int32_t>;

  /// One pass over the vocabulary, which is far larger than `tokens`.
  [[nodiscard]] Ids ids_in_vocabulary(const std::vector<DeclaredToken>& tokens) const {
    std::unordered_map<std::string, std::string_view> text_by_bytes;
    for (const DeclaredToken& token : tokens) {
      if (const auto bytes = text::bytes_spelled_by(token.text)) text_by_bytes.emplace(*bytes, token.text);
    }
    Ids ids;
    for (const text::Token& word : definition_.vocabulary) {
      if (const auto found = text_by_bytes.find(word.bytes); found != text_by_bytes.end())
        ids[found->second] = word.id;
    }
    for (const text::Token& word : definition_.output_only) ids[word.bytes] = word.id;
    return ids;
  }

  text::Definition& definition_;
  std::int32_t next_ = 0;
};

void add_declared_tokens(text::Definition& definition, const std::string& origin,
                         const TokenSettings& settings, std::vector<std::string>& warnings) {
  const DeclaredTokens declared = gather_added(definition, origin, settings);
  std::vector<DeclaredToken> tokens;
  for (const auto& [id, token] : declared) tokens.push_back(token);
  tokens.insert(tokens.end(), settings.special.begin(), settings.special.end());
  const std::vector<std::int32_t> ids = TokenAdder(definition).add(tokens);

  const auto [stated, given] = std::ranges::mismatch(declared, ids, {}, &DeclaredTokens::value_type::first);
  if (stated == declared.end()) return;
  warnings.push_back(fmt::format("{}: the token '{}' is listed as {} but gets the id {}, as in transformers",
                                 stated->second.origin, excerpt(stated->second.text), stated->first, *given));
}

/// transformers takes only the tokens and the merges from the file. Some of its releases wrote Qwen2's
/// pattern into it, which the model never saw. Any other difference leaves open how the model was trained.
void settle_splitting(text::Definition& definition, const std::string& origin) {
  const auto splits_by = [&](const char* pattern) {
    return definition.split_patterns == std::vector<std::string>{pattern};
  };
  if (splits_by(text::qwen2_pattern)) definition.split_patterns = {text::qwen35_pattern};
  const char* differing = !splits_by(text::qwen35_pattern) ? "pre_tokenizer"
                          : !definition.nfc                ? "normalizer"
                          : definition.whole_words_first   ? "model.ignore_merges"
                                                           : nullptr;
  if (differing == nullptr) return;
  throw bad_input("{}: its {} is not Qwen3.5's, which transformers would use in its place: {}", origin,
                  differing, text::unsupported_advice);
}

std::vector<int> listed_end_tokens(const TokenSettings& settings) {
  std::vector<int> ids;
  for (const DeclaredTokens* list : {&settings.overriding, &settings.yielding}) {
    for (const auto& [id, token] : *list) {
      if (std::ranges::count(settings.end_texts, token.text) > 0) ids.push_back(id);
    }
  }
  return ids;
}

}  // namespace

TokenizerFiles read_tokenizer_files(const Folder& folder) {
  const TokenSettings settings = read_token_settings(folder);
  const auto file = folder.find("tokenizer.json");
  if (!file) return {.end_tokens = listed_end_tokens(settings)};
  if (settings.unsupported) throw Error(*settings.unsupported);

  TokenizerFiles side{.chat_template = read_chat_template(folder)};
  text::Definition definition = text::read_definition(*file);
  add_declared_tokens(definition, *file, settings, side.warnings);
  settle_splitting(definition, *file);
  side.tokenizer.emplace(std::move(definition), file->string());
  for (const std::string& end : settings.end_texts) {
    if (const auto id = side.tokenizer->find(end)) side.end_tokens.push_back(*id);
  }
  return side;
}

}  // namespace deltatune
