#include "runtime/text/tokenizer.hpp"

#include <algorithm>
#include <utility>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"
#include "runtime/text/added_tokens.hpp"
#include "runtime/text/bpe.hpp"
#include "runtime/text/splitter.hpp"
#include "runtime/text/unicode.hpp"

namespace deltatune {
namespace {

constexpr std::size_t max_text_bytes = 256 << 20;

std::vector<std::string_view> bytes_by_id(const text::Definition& definition, std::string_view origin) {
  std::vector<std::string_view> table;
  const auto enter = [&](const std::vector<text::Token>& tokens, bool may_replace) {
    for (const text::Token& token : tokens) {
      table.resize(std::max<std::size_t>(table.size(), token.id + 1));
      if (!may_replace && !table[token.id].empty()) {
        throw bad_input("{}: two tokens in model.vocab have the id {}; get the file again", origin, token.id);
      }
      table[token.id] = token.bytes;
    }
  };
  enter(definition.vocabulary, false);
  enter(definition.output_only, false);
  enter(definition.added, true);
  enter(definition.added_normalized, true);
  return table;
}

void check_text(std::string_view text) {
  if (text.size() > max_text_bytes) {
    throw bad_input("the text has {} bytes, and the limit is {}; give it in parts", text.size(),
                    max_text_bytes);
  }
  text::check_utf8(text);
}

}  // namespace

struct Tokenizer::Parts {
  Parts(text::Definition parsed, std::string_view origin)
      : definition(std::move(parsed)),
        bytes(bytes_by_id(definition, origin)),
        bpe(definition, origin),
        added(definition.added),
        added_normalized(normalized(definition.added_normalized)) {
    for (const std::string& pattern : definition.split_patterns) splitters.emplace_back(pattern, origin);
    definition.merges = decltype(definition.merges)();
  }

  [[nodiscard]] std::string normalized(std::string_view piece) const {
    return definition.nfc ? text::to_nfc(piece) : std::string(piece);
  }

  [[nodiscard]] std::vector<text::Token> normalized(std::vector<text::Token> tokens) const {
    for (text::Token& token : tokens) token.bytes = normalized(token.bytes);
    return tokens;
  }

  void encode_words(std::string_view piece, std::size_t stage, std::vector<std::int32_t>& ids) const {
    if (piece.empty()) return;
    if (stage == splitters.size()) return bpe.encode(piece, ids);
    splitters[stage].split(piece, [&](std::string_view part) { encode_words(part, stage + 1, ids); });
  }

  text::Definition definition;
  std::vector<std::string_view> bytes;
  text::Bpe bpe;
  text::AddedTokens added, added_normalized;
  std::vector<text::Splitter> splitters;
};

Tokenizer::Tokenizer(text::Definition definition, std::string_view origin)
    : parts_(std::make_shared<const Parts>(std::move(definition), origin)) {}

Tokenizer Tokenizer::load(const std::filesystem::path& file) {
  return {text::read_definition(file), file.string()};
}

Tokenizer Tokenizer::parse(std::string_view json, std::string_view origin) {
  return {text::parse_definition(json, origin), origin};
}

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  check_text(text);
  std::vector<std::int32_t> ids;
  parts_->added.encode(text, ids, [&](std::string_view piece) {
    parts_->added_normalized.encode(parts_->normalized(piece), ids,
                                    [&](std::string_view words) { parts_->encode_words(words, 0, ids); });
  });
  return ids;
}

std::vector<std::int32_t> Tokenizer::encode_literal(std::string_view text) const {
  check_text(text);
  std::vector<std::int32_t> ids;
  parts_->encode_words(parts_->normalized(text), 0, ids);
  return ids;
}

std::string Tokenizer::decode(std::span<const std::int32_t> ids) const {
  TextStream stream(*this);
  std::string decoded;
  for (const std::int32_t id : ids) decoded += stream.push(id);
  return decoded + stream.finish();
}

std::string_view Tokenizer::bytes_of(std::int32_t id) const {
  return id >= 0 && id < token_count() ? parts_->bytes[id] : std::string_view();
}

std::optional<std::int32_t> Tokenizer::find(std::string_view text) const {
  for (const text::Token* token : {parts_->added.match(text), parts_->added_normalized.match(text)}) {
    if (token != nullptr && token->bytes == text) return token->id;
  }
  return parts_->bpe.find(text);
}

std::vector<std::string> Tokenizer::added_tokens() const {
  std::vector<std::string> texts;
  for (const auto* list : {&parts_->definition.added, &parts_->definition.added_normalized}) {
    for (const text::Token& token : *list) texts.push_back(token.bytes);
  }
  return texts;
}

int Tokenizer::token_count() const { return static_cast<int>(parts_->bytes.size()); }

std::string TextStream::push(std::int32_t id) {
  unfinished_ += tokenizer_.bytes_of(id);
  return text::take_characters(unfinished_);
}

std::string TextStream::finish() {
  return std::string(std::exchange(unfinished_, {}).empty() ? "" : text::replacement_character);
}

}  // namespace deltatune
