#include "runtime/chat/transcript.hpp"

#include <algorithm>
#include <array>

namespace deltatune::chat {
namespace {

constexpr auto tags =
    std::to_array<std::string_view>({"<|im_start|>", "<|im_end|>", "<think>", "</think>", "<tool_call>",
                                     "</tool_call>", "<tool_response>", "</tool_response>"});

}  // namespace

Transcript& Transcript::markup(std::string_view text) {
  while (!text.empty()) {
    const auto* tag = std::ranges::find_if(tags, [&](auto each) { return text.starts_with(each); });
    const std::string_view piece = tag != tags.end() ? *tag : text.substr(0, text.find('<', 1));
    pieces_.push_back({tag != tags.end() ? Kind::tag : Kind::text, std::string(piece)});
    text.remove_prefix(piece.size());
  }
  return *this;
}

Transcript& Transcript::literal(std::string_view text) {
  pieces_.push_back({Kind::text, std::string(text)});
  return *this;
}

std::string Transcript::text() const {
  std::string whole;
  for (const Piece& piece : pieces_) whole += piece.text;
  return whole;
}

Transcript::Encoded Transcript::encode(const Tokenizer& tokenizer) const {
  Encoded encoded;
  std::string run;  // A token may span pieces, so all text between two tags is encoded together.
  const auto end_run = [&] {
    for (const Token token : tokenizer.encode_literal(run)) encoded.tokens.push_back(token);
    run.clear();
  };
  for (const auto& [kind, text] : pieces_) {
    if (kind == Kind::mark) {
      end_run();
      encoded.marks.push_back(static_cast<int>(encoded.tokens.size()));
    } else if (const auto token = kind == Kind::tag ? tokenizer.find(text) : std::nullopt) {
      end_run();
      encoded.tokens.push_back(*token);
    } else {
      run += text;
    }
  }
  end_run();
  return encoded;
}

}  // namespace deltatune::chat
