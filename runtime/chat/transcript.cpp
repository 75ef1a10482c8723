#include "runtime/chat/transcript.hpp"

#include <algorithm>

namespace deltatune::chat {

Transcript& Transcript::markup(std::string_view text) {
  while (!text.empty()) {
    const auto* tag = std::ranges::find_if(tags, [&](auto each) { return text.starts_with(each); });
    const std::string_view piece = tag != tags.end() ? *tag : text.substr(0, text.find('<', 1));
    pieces_.push_back({std::string(piece), tag != tags.end()});
    text.remove_prefix(piece.size());
  }
  return *this;
}

Transcript& Transcript::literal(std::string_view text) {
  pieces_.push_back({std::string(text)});
  return *this;
}

std::string Transcript::text() const {
  std::string whole;
  for (const Piece& piece : pieces_) whole += piece.text;
  return whole;
}

std::vector<Token> Transcript::encode(const Tokenizer& tokenizer) const {
  std::vector<Token> tokens;
  std::string run;  // A token may span pieces, so all text between two tags is encoded together.
  const auto end_run = [&] {
    for (const Token token : tokenizer.encode_literal(run)) tokens.push_back(token);
    run.clear();
  };
  for (const auto& [text, is_tag] : pieces_) {
    if (const auto token = is_tag ? tokenizer.find(text) : std::nullopt) {
      end_run();
      tokens.push_back(*token);
    } else {
      run += text;
    }
  }
  end_run();
  return tokens;
}

}  // namespace deltatune::chat
